"""What describes a kernel to other tools, and changes no result: schedules of roles, and a profiler's markers."""

from dataclasses import dataclass
from typing import Any

import tilelang.language as T

WSID = "tl.ws_op_id"


@dataclass
class WSRole:
    name: str
    warps_lo: int
    warps_hi: int
    max_nreg: int = 0


@dataclass
class WSPipeline:
    name: str
    buffers: list[Any]
    depth: int


@dataclass
class WSOpRef:
    id: str

    kind = None


@dataclass
class WSSync:
    kind: str
    pipeline: str
    stage: int = 0

    producer_acquire = classmethod(lambda cls, pipeline, stage=0: cls("producer_acquire", pipeline, stage))
    producer_commit = classmethod(lambda cls, pipeline, stage=0: cls("producer_commit", pipeline, stage))
    consumer_wait = classmethod(lambda cls, pipeline, stage=0: cls("consumer_wait", pipeline, stage))
    consumer_release = classmethod(lambda cls, pipeline, stage=0: cls("consumer_release", pipeline, stage))


@dataclass
class WSScope:
    id: str
    bodies: dict[str, list[Any]]

    ROOT = "tl.ws_scope_root"


@dataclass
class WSSchedule:
    num_warps: int
    roles: list[WSRole]
    pipelines: list[WSPipeline]
    scopes: list[WSScope]


def iket_range(name: str, payload: Any = None) -> Any:
    return T.sblock(name)


def iket_mark(name: str | None = None, payload: Any = None) -> None:
    pass


def iket_payload(value: Any, dtype: Any = None) -> Any:
    return value


iket_range_push = iket_mark
iket_range_pop = iket_mark
iket_range_start = iket_mark
iket_range_end = iket_mark
