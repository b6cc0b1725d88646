"""A working kernel with its values, and what its tile IR says of its parameters and buffers."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.mutation.tool import fingerprint, write_once
from bench.ours import definitions

UPSTREAM = "upstream"
DYNAMIC_SIZE = 192

Values = Mapping[str, int | float]


@dataclass(frozen=True)
class Buffer:
    shape: tuple[int, ...]
    dtype: str
    scope: str
    role: str = ""
    """For a parameter, "input" or "output"."""

    @property
    def element_bits(self) -> int:
        bits = re.search(r"\d+", self.dtype)
        return int(bits[0]) if bits else 8

    @property
    def element_bytes(self) -> int:
        return max(1, self.element_bits // 8)

    @property
    def size_bytes(self) -> int:
        return math.prod(self.shape) * self.element_bits // 8


@dataclass(frozen=True)
class Host:
    file: str
    """Its path in the repository, or under `upstream/`."""
    path: Path
    """Its copy in the work folder."""
    text: str
    kernel: str
    line: int
    values: Values
    """What `-D` gives it."""
    settings: Values
    """Every number that it takes, from whatever source."""
    threads: int
    buffers: Mapping[str, Buffer]

    @property
    def is_upstream(self) -> bool:
        return self.file.startswith(f"{UPSTREAM}/")

    @property
    def label(self) -> str:
        return f"{self.file}::{self.kernel}"

    def flags(self, changes: Values | None = None) -> tuple[str, ...]:
        return selection(self.kernel, {**self.values, **(changes or {})})


def selection(kernel: str, values: Values) -> tuple[str, ...]:
    return ("--kernel", kernel, *definitions(values))


def place_beside(path: Path, text: str) -> Path:
    """Writes a variant of a file where its imports still work."""
    variant = path.with_name(f"{path.stem}__{fingerprint(text)}.py")
    write_once(variant, text.encode())
    return variant


def read_buffers(listing: str, dynamic_sizes: Mapping[str, int]) -> dict[str, Buffer]:
    """From the listing of `ir --pass import`, with the parameters first and in their order."""
    parameters = re.findall(r'kind = "(\w+)", name = "(\w+)"', listing)
    sizes = {f"%arg{index}": dynamic_sizes.get(name, DYNAMIC_SIZE) for index, (_, name) in enumerate(parameters)}
    sizes |= {wide: sizes[narrow] for wide, narrow in re.findall(r"(%\w+) = arith.extsi (%arg\d+)", listing)}
    roles = {name: kind for kind, name in parameters}
    buffers: dict[str, Buffer] = {}
    pattern = r'tile\.(?:tensor|alloc) "(\w+)"(?:.*sizes\[(.*?)\])?.*: !tile.buffer<((?:[\d?]+x)*)(\w+), (\w+)'
    for name, operands, extents, dtype, scope in re.findall(pattern, listing):
        shape = tuple(
            sizes.get(operands.split(", ")[axis], DYNAMIC_SIZE) if extent == "?" else int(extent)
            for axis, extent in enumerate(extents.split("x")[:-1])
        )
        buffers.setdefault(name, Buffer(shape, dtype, scope, roles.get(name, "") if scope == "global" else ""))
    return {name: buffers[name] for name in [*roles, *buffers] if name in buffers}
