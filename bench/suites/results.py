"""What a run is made of, and the file that its results stream to."""

import dataclasses
import enum
import json
from pathlib import Path

FORMAT = 1


class Suite(enum.StrEnum):
    """In the order in which they start, which is slowest first."""

    REFERENCES = "references"
    EXAMPLES = "examples"
    TILE_KERNELS = "tile-kernels"
    TESTING = "testing"


class Outcome(enum.StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    TEXT_DIFFERS = "text differs"
    SKIPPED = "skipped"
    NOT_RUN = "not run"


@dataclasses.dataclass(frozen=True)
class File:
    suite: Suite
    root: Path
    name: str

    @property
    def path(self) -> Path:
        return self.root / self.name


@dataclasses.dataclass
class Result:
    """One test with its parameters. `test` is empty for a file that could not be imported."""

    suite: str
    file: str
    test: str
    kind: str
    outcome: str = Outcome.NOT_RUN
    reason: str = ""
    detail: str = ""
    seconds: float = 0
    kernels: list[str] = dataclasses.field(default_factory=list)

    @property
    def key(self) -> tuple[str, str, str]:
        return self.suite, self.file, self.test

    @property
    def is_settled(self) -> bool:
        return self.outcome not in (Outcome.FAILED, Outcome.NOT_RUN)


class Results:
    """The last result of each test. The file has a line for each, so a killed run loses only the tests in hand."""

    def __init__(self, path: Path | None, keep: bool) -> None:
        self.by_key: dict[tuple[str, str, str], Result] = {}
        self.path = path
        if path and keep:
            self._read(path)
        elif path:
            path.write_text(json.dumps({"format": FORMAT}) + "\n")

    def _read(self, path: Path) -> None:
        header, *lines = path.read_text().splitlines() or [""]
        if header != json.dumps({"format": FORMAT}):
            raise ValueError(f"{path} does not hold results of format {FORMAT}")
        for line in lines:
            self._keep(Result(**json.loads(line)))

    def _keep(self, result: Result) -> None:
        self.by_key.pop((result.suite, result.file, ""), None)
        self.by_key[result.key] = result

    def add(self, *results: Result) -> None:
        for result in results:
            self._keep(result)
        if self.path:
            with self.path.open("a") as stream:
                stream.write("".join(json.dumps(dataclasses.asdict(result)) + "\n" for result in results))
