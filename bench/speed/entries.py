"""The contenders for each call, and building ours."""

import dataclasses
import fnmatch
import json
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.ours import CompileError, Compiler
from bench.speed import calls
from bench.speed.cases import OWN, Case

OURS, UPSTREAM, LIBRARY = "Tilewright", "upstream", "library"
CALLS = "calls.json"
OWN_EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@dataclasses.dataclass
class Entry:
    name: str
    manifest: str = ""  # A library has none.
    resources: str = ""
    same_as: str = ""  # An earlier entry with the same cubin and plan.
    problem: str = ""
    error: float = 0.0
    microseconds: list[float] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Heat:
    """One call of a case. The library does the whole case's work, so it is in the first heat alone."""

    case: Case
    call: calls.Call
    runs: int
    entries: list[Entry]

    def find(self, name: str) -> Entry | None:
        entry = next((entry for entry in self.entries if entry.name == name), None)
        return self.find(entry.same_as) if entry and entry.same_as else entry

    def median(self, name: str) -> float | None:
        entry = self.find(name)
        return statistics.median(entry.microseconds) if entry and entry.microseconds and not entry.problem else None


def upstream_manifest(folder: Path, index: int) -> Path:
    return folder / f"{index}.json"


def is_prepared(folder: Path) -> bool:
    return (folder / CALLS).exists() and upstream_manifest(folder, len(calls.load(folder / CALLS)[0]) - 1).exists()


def _variants_of(case: Case, variants: Sequence[str]) -> list[str]:
    """A variant is `[GLOB:]SETTING,...`."""
    parts = (variant.rpartition(":") for variant in variants)
    return list(dict.fromkeys(["", *(rest for glob, _, rest in parts if fnmatch.fnmatch(case.name, glob or "*"))]))


def _build(compiler: Compiler, call: calls.Call, variant: str, folder: Path) -> Entry:
    entry = Entry(variant or OURS)
    settings = variant.split(",") if variant else []
    values = dict(setting[2:].split("=", 1) for setting in settings if setting.startswith("-D"))
    schedule = [setting for setting in settings if not setting.startswith("-D")]
    try:
        entry.manifest = str(compiler.build(dataclasses.replace(call, values=call.values | values), schedule, folder))
    except CompileError as error:
        entry.problem = str(error)
    return entry


def _read_manifests(entries: Sequence[Entry]) -> None:
    first_with: dict[str, str] = {}
    for entry in entries:
        if not entry.manifest:
            continue
        manifest = json.loads(Path(entry.manifest).read_text())
        first = first_with.setdefault(json.dumps([manifest["cubin"]["sha256"], manifest["plan"]]), entry.name)
        entry.same_as = "" if first == entry.name else first
        launch = manifest["launches"][0]
        entry.resources = f"{launch['registers']} regs, {launch['sharedBytes'] // 1024} KiB"
        if launch["spillBytes"]:
            entry.resources += f", spills {launch['spillBytes']} B"
        if any(function["warnings"] for function in manifest["functions"].values()):
            entry.resources += ", ptxas warns"


def enter(cases: Sequence[Case], compiler: Compiler, variants: Sequence[str], work: Path, built: Path) -> list[Heat]:
    """Builds our side. A case whose calls were never found has no heat."""
    heats = []
    with ThreadPoolExecutor() as pool:
        for case in cases:
            folder = work / case.name
            if case.group != OWN and not (folder / CALLS).exists():
                continue
            found, runs = (list(case.calls), 1) if case.group == OWN else calls.load(folder / CALLS)
            own = dataclasses.replace(compiler, examples=OWN_EXAMPLES) if case.group == OWN else compiler
            for index, call in enumerate(found):
                rivals = [Entry(LIBRARY)] if case.library and index == 0 else []
                if case.group != OWN:
                    manifest = upstream_manifest(folder, index)
                    rivals.append(Entry(UPSTREAM, str(manifest), problem="" if manifest.exists() else "not built"))
                builds = [
                    pool.submit(_build, own, call, variant, built / case.name / f"{index}.{number}")
                    for number, variant in enumerate(_variants_of(case, variants))
                ]
                heats.append((Heat(case, call, runs, rivals), builds))
    for heat, builds in heats:
        ours = [build.result() for build in builds]
        _read_manifests(ours)
        heat.entries += ours
    return [heat for heat, _ in heats]
