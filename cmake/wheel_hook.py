"""Hatchling's hook: builds with CMake, and adds to the Python sources the rest of what `cmake --install` installs.

It builds in `build`, as ./dev does, so a checkout is compiled only once. TILEWRIGHT_BUILD names a folder that is built
already, which is then taken as it is.
"""

import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent
PARTS = ["tl-analyze", "tl-clang", "tl-lsp", "tl-runner", "libtl-timer.so", "_launcher.abi3.so", "_native.abi3.so"]


def lines_of(name: str) -> list[str]:
    return [line for line in (HERE / name).read_text().splitlines() if not line.startswith("#")]


def check_tools() -> None:
    """Those without which CMake could not say what is missing, before anything is downloaded."""
    if sys.platform != "linux":
        sys.exit("Tilewright runs only on Linux. From Windows or macOS, use WSL, a container or a remote machine.")
    missing = [tool for tool in ("cmake", "ninja", "npm") if not shutil.which(tool)]
    if "CXX" not in os.environ and not shutil.which("clang++-22"):
        missing.insert(0, "clang++-22")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        missing.append("Python's headers")
    if missing:
        packages = lines_of("apt-packages.txt") + ["npm"] * ("npm" in missing)
        sys.exit(
            f"Tilewright is compiled with Clang, LLVM and MLIR 22, and this machine lacks {', '.join(missing)}.\n"
            "On Debian 12, this installs all that it needs:\n\n"
            f"  sudo apt-get install --no-install-recommends {' '.join(packages)}\n\n"
            "A built wheel needs none of them. See docs/installing.md."
        )


def cmake(*arguments: str | Path) -> None:
    if subprocess.run(["cmake", *arguments], check=False).returncode != 0:
        sys.exit("CMake failed, and says why above.")


def is_configured(build: Path) -> bool:
    if not (build / "build.ninja").exists():
        return False
    return f"CMAKE_HOME_DIRECTORY:INTERNAL={HERE.parent}\n" in (build / "CMakeCache.txt").read_text()


def compile_into(build: Path) -> None:
    if not is_configured(build):
        # The environment in which pip builds is gone afterwards, and has no pip with which CMake could fetch these.
        wheels = [Path(folder, "nvidia/cu13") for folder in sys.path]
        if cuda := next((folder for folder in wheels if (folder / "include/cupti.h").exists()), None):
            shutil.copytree(cuda, build / "cuda-wheels/nvidia/cu13", dirs_exist_ok=True)
        python = os.path.realpath(sys.executable)
        cmake("--fresh", "-S", HERE.parent, "-B", build, "-G", "Ninja", f"-DPython3_EXECUTABLE={python}")
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    cmake("--build", build, "--target", "installed", "--parallel", jobs)


class WheelHook(BuildHookInterface):  # type: ignore[type-arg]
    is_built = bool(os.environ.get("TILEWRIGHT_BUILD"))
    build = HERE.parent / (os.environ.get("TILEWRIGHT_BUILD") or "build")

    def dependencies(self) -> list[str]:
        if self.is_built or is_configured(self.build):
            return []
        check_tools()
        return lines_of("cuda-requirements.txt")

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not self.is_built:
            compile_into(self.build)
        self.staging = tempfile.TemporaryDirectory(prefix="tilewright-wheel-")
        prefix = Path(self.staging.name)
        cmake("--install", self.build, "--prefix", prefix, "--strip")
        binaries = {path.name: path for path in [*prefix.glob("bin/*"), *prefix.rglob("*.so")]}
        if missing := [name for name in PARTS if name not in binaries]:
            sys.exit(
                f"{self.build} lacks {', '.join(missing)}; CMake said why as it configured. See docs/installing.md."
            )

        platform_tag = runpy.run_path(str(HERE / "platform_tag.py"))["platform_tag"]
        build_data.update(pure_python=False, tag=f"cp311-abi3-{platform_tag(binaries.values())}")
        build_data["shared_scripts"] = {str(path): path.name for path in (prefix / "bin").iterdir()}
        build_data["shared_data"] = {str(prefix / name): name for name in ("libexec", "share")}
        if version != "editable":
            build_data["force_include"] = {str(path): f"tilewright/{path.name}" for path in prefix.rglob("*.abi3.so")}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.staging.cleanup()
