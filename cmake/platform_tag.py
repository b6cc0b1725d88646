"""The platform tag that a set of binaries has earned, from the symbol versions that they ask for."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

# The libraries of ours that every manylinux system has.
PROMISED = re.compile(r"ld-linux.*|lib(c|dl|gcc_s|m|pthread|resolv|rt|stdc\+\+|z)\.so\.\d+")
# For GCC's libraries: the newest version that systems with each glibc 2.N are sure to have.
SURE = {
    "GLIBCXX": {28: (3, 4, 24), 31: (3, 4, 28), 34: (3, 4, 29), 35: (3, 4, 30), 39: (3, 4, 33)},
    "CXXABI": {28: (1, 3, 11), 31: (1, 3, 12), 34: (1, 3, 13), 39: (1, 3, 15)},
    "GCC": {28: (7, 0, 0), 35: (12, 0, 0), 39: (14, 0, 0)},
    "ZLIB": {28: (1, 2, 9)},
}


def oldest_glibc(version: str) -> int | None:
    """The N of the oldest glibc 2.N whose systems have a symbol version, such as GLIBCXX_3.4.29. None if unknown."""
    family, _, number = version.rpartition("_")
    if not re.fullmatch(r"\d+(\.\d+)+", number):
        return None
    numbers = tuple(map(int, number.split(".")))
    if family == "GLIBC":
        return numbers[1]
    return next((glibc for glibc, newest in SURE.get(family, {}).items() if numbers <= newest), None)


def platform_tag(binaries: Iterable[Path]) -> str:
    """One that needs more than any manylinux promises gets the tag that promises nothing."""
    command = ["readelf", "--wide", "--dynamic", "--version-info", *map(str, binaries)]
    text = subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C"})
    libraries = re.findall(r"\(NEEDED\).*\[(.+)\]", text)
    floors = [oldest_glibc(version) for version in re.findall(r"Name: (\S+) +Flags: .* Version:", text)]
    if not floors or None in floors or not all(map(PROMISED.fullmatch, libraries)):
        return f"linux_{platform.machine()}"
    return f"manylinux_2_{max(floor or 0 for floor in floors)}_{platform.machine()}"
