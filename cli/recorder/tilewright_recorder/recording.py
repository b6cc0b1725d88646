"""Decides which calls are new, and words them as records."""

import hashlib
import json
import os
import sys
import traceback
from collections.abc import Mapping
from typing import Any

from . import store, values
from .calls import Subject
from .settings import note, settings
from .values import Json


def _hash(*parts: Json) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:8]


def _origin() -> str:
    test = os.environ.get("PYTEST_CURRENT_TEST", "").removesuffix(" (call)")
    return test or os.path.basename(sys.argv[0] if sys.argv else "")


def _failure() -> dict[str, Json]:
    """A test that expects an exception passes values that are wrong on purpose."""
    tests = (
        frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()) if frame.f_code.co_name.startswith("test")
    )
    is_expected = any(name == "raises" or name.startswith("assertRaises") for test in tests for name in test.co_names)
    return {"failed": True, "expected": True} if is_expected else {"failed": True}


def _record(subject: Subject, launch: dict[str, Json] | None, compiler: str) -> dict[str, Json]:
    file, name = subject.function.file.key, subject.function.name
    # The tensors that an eager function is called with are those of the launch.
    calls = [call.to_json((launch or {}) if call.function is subject.function else {}) for call in subject.calls]
    passed = [[call["arguments"], call.get("tuned")] for call in calls]
    build = _hash(file, name, passed, subject.names, subject.globals, subject.options)
    optional = {"names": subject.names, "globals": subject.globals, "options": subject.options}
    return {
        "id": build if launch is None else f"{build}-{_hash(launch)}",
        "file": file,
        "kernel": name,
        "calls": calls,
        **{key: value for key, value in optional.items() if value},
        **({} if launch is None else {"launch": launch}),
        "origin": _origin(),
        "compiler": compiler,
    }


class Recording:
    def __init__(self) -> None:
        self.written: set[str] = set()
        self.counts: dict[object, int] = {}

    def built(self, subjects: list[Subject], compiler: str, failed: bool = False) -> None:
        """At once, since a forked worker ends with no `atexit`. The record of a launch takes its place."""
        for subject in subjects:
            record = _record(subject, None, compiler)
            if record["id"] in self.written:
                continue
            if not failed:
                self.written.add(record["id"])
            store.append({**record, **_failure()} if failed else record, {})

    def launching(
        self, kernel: object, subjects: list[Subject], arguments: Mapping[str, Any], compiler: str
    ) -> list[dict[str, Json]]:
        """Writes the records before the launch, which may change the tensors or never end, and gives them."""
        launch = {name: values.encode(value) for name, value in arguments.items()}
        readable = store.can_read_tensors()
        written = []
        for subject in subjects:
            record = _record(subject, launch, compiler)
            build = record["id"].partition("-")[0]
            key = record["id"] + ("" if readable else " in a graph")
            if key in self.written or record["id"] in self.written:
                continue
            count = self.counts[kernel, build] = self.counts.get((kernel, build), 0) + 1
            if count > settings.calls_per_kernel:
                note(
                    f"`{subject.function.name}` was called with more than {settings.calls_per_kernel} sets of sizes and"
                    " scalars for one compile, and the rest were left out; see --max-calls"
                )
                continue
            self.written.update((key, build))
            contents = {}
            for name, value in arguments.items() if readable else ():
                if values.is_tensor(value) and (data := store.contents_of(name, value, launch[name]["tensor"])):
                    contents[name] = data
            written.append(json.loads(json.dumps(record)))
            store.append(written[-1], contents)
        return written

    def refused(self, records: list[dict[str, Json]]) -> None:
        """The launch raised an exception."""
        for record in records:
            store.append({**record, **_failure()}, {})
