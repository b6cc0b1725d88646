"""One call of a kernel as plain data: what to compile, and how to make its arguments again on any machine."""

import dataclasses
import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

QUANTILES = 513
FORMAT = 1


@dataclasses.dataclass
class Tensor:
    """A small tensor keeps its bytes, so indices and lengths are the real ones. A large one keeps its distribution."""

    shape: list[int]
    dtype: str
    quantiles: list[float] = dataclasses.field(default_factory=list)
    packed_bytes: str = ""
    strides: list[int] | None = None


Argument = Tensor | int | float | None


@dataclasses.dataclass
class Call:
    file: str  # Under the examples folder.
    kernel: str
    values: dict[str, str]  # As `-D` takes them.
    arguments: list[Argument]


def normal(*shape: int, dtype: str = "float16", mean: float = 0.0, deviation: float = 1.0) -> Tensor:
    curve = statistics.NormalDist()
    points = [curve.inv_cdf((index + 0.5) / QUANTILES) for index in range(QUANTILES)]
    return Tensor(list(shape), dtype, [round(mean + deviation * point, 4) for point in points])


def save(path: Path, calls: Sequence[Call], runs: int) -> None:
    path.write_text(json.dumps({"format": FORMAT, "runs": runs, "calls": list(map(dataclasses.asdict, calls))}))


def load(path: Path) -> tuple[list[Call], int]:
    """The calls, and the number of timed runs that they make up; upstream reports the mean of those."""
    kept = json.loads(path.read_text())
    if kept["format"] != FORMAT:
        raise ValueError(f"{path} has format {kept['format']}, not {FORMAT}; empty the work folder")

    def argument(given: Any) -> Any:
        return Tensor(**given) if isinstance(given, dict) else given

    calls = [Call(**{**call, "arguments": list(map(argument, call["arguments"]))}) for call in kept["calls"]]
    return calls, kept["runs"]
