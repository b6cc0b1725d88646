"""Runs clang-tidy, in parallel, on the sources of a finished build: tidy.py BUILD_FOLDER.

A source is checked again only when its object file or the configuration is newer than its last pass. The build remakes
the object whenever the source or a header changes. An export, with the C runtime that it holds, and the sample that
calls it are not part of the build, and are checked every time.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIGURATION = ROOT / ".clang-tidy"
TIDY = ["clang-tidy-22", "--quiet"]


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


def complaints_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return f"{done.stdout}{done.stderr}exit {done.returncode}\n" if done.returncode != 0 else ""


def check(unit: Unit, build: Path) -> str:
    complaints = complaints_of(*TIDY, "-p", build, unit.source)
    if not complaints:
        unit.stamp.touch()
    return complaints


def check_exports(build: Path) -> str:
    with tempfile.TemporaryDirectory() as export:
        if complaints := complaints_of(build / "bin/tl-analyze", "build", ROOT / "examples/rms_norm.py", "-o", export):
            return complaints
        includes = [f"-isystem{build}/cuda/include", f"-I{export}"]
        # It is C, with C's names, and the driver takes a kernel's arguments as untyped pointers.
        unfit = "-readability-identifier-naming,-bugprone-multi-level-implicit-pointer-conversion"
        as_c = [f"--config-file={CONFIGURATION}", f"--checks={unfit}", "--header-filter=.*"]
        launcher = complaints_of(*TIDY, *as_c, f"{export}/rms_norm.c", "--", "-std=c11", *includes)
        return launcher + complaints_of(*TIDY, ROOT / "examples/export/normalize.cpp", "--", "-std=c++17", *includes)


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    units = read_units(build)
    stale = [unit for unit in units if not unit.has_passed()]
    complaints = check_exports(build)
    print(complaints, end="", flush=True)
    failures = int(bool(complaints))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = pool.map(lambda unit: check(unit, build), stale)
        for count, (unit, complaints) in enumerate(zip(stale, results, strict=True), 1):
            print(f"[{count}/{len(stale)}] {os.path.relpath(unit.source)}\n{complaints}", end="", flush=True)
            failures += bool(complaints)
    print(f"clang-tidy: {len(units)} files, {len(units) - len(stale)} unchanged, {failures} with findings")
    return 1 if failures or not units else 0


if __name__ == "__main__":
    sys.exit(main())
