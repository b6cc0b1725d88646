"""Runs clang-tidy, in parallel, on the sources of a finished build: tidy.py BUILD_FOLDER.

A source is checked again only when its object file or the configuration is newer than its last pass. The build remakes
the object whenever the source or a header changes.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CONFIGURATION = Path(__file__).resolve().parent.parent / ".clang-tidy"


@dataclass
class Unit:
    source: Path
    object: Path

    @property
    def stamp(self) -> Path:
        return self.object.with_suffix(".tidy")

    def has_passed(self) -> bool:
        changed = max(self.object.stat().st_mtime_ns, CONFIGURATION.stat().st_mtime_ns)
        return self.stamp.exists() and self.stamp.stat().st_mtime_ns > changed


def read_units(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        unit = Unit(Path(entry["file"]), Path(entry["directory"], words[words.index("-o") + 1]))
        if unit.source.suffix == ".cpp" and not unit.source.is_relative_to(build) and unit.object.exists():
            units.append(unit)
    return units


def check(unit: Unit, build: Path) -> str:
    """Returns clang-tidy's complaints."""
    command = ["clang-tidy-22", "--quiet", "-p", str(build), str(unit.source)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        return f"{done.stdout}{done.stderr}exit {done.returncode}\n"
    unit.stamp.touch()
    return ""


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    units = read_units(build)
    stale = [unit for unit in units if not unit.has_passed()]
    failures = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = pool.map(lambda unit: check(unit, build), stale)
        for count, (unit, complaints) in enumerate(zip(stale, results, strict=True), 1):
            print(f"[{count}/{len(stale)}] {os.path.relpath(unit.source)}\n{complaints}", end="", flush=True)
            failures += bool(complaints)
    print(f"clang-tidy: {len(units)} files, {len(units) - len(stale)} unchanged, {failures} with findings")
    return 1 if failures or not units else 0


if __name__ == "__main__":
    sys.exit(main())
