"""Reads a bundle's file. It needs none of the compiler.

Invariant: what it gives is what `build` wrote, or else it raises `BundleError`.
"""

import hashlib
import json
import os
import weakref
from typing import NamedTuple

from ..errors import BundleError

FORMAT = "tilewright-bundle"
VERSION = 1
_LONGEST_FIRST_LINE = 1024


class Part(NamedTuple):
    offset: int  # From the end of the index.
    bytes: int
    sha256: str


class Entry(NamedTuple):
    """One kernel, for one set of values and one card. The fields are those of the index."""

    file: str
    kernel: str
    values: dict[str, str]
    gpu: str
    target: str
    key: str
    headers: dict[str, str]
    source_sha256: str
    won_at: list[int]
    plan: Part
    cubin: Part


class Bundle:
    """The file stays open, so a later build that takes its place does not reach a running program."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        try:
            self._descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
            weakref.finalize(self, os.close, self._descriptor).atexit = False
            with open(self._descriptor, "rb", closefd=False) as file:
                sha256 = self._read_first_line(file.readline(_LONGEST_FIRST_LINE))
                text = file.readline()
                self._parts_start = file.tell()
        except OSError as error:
            raise BundleError(f"cannot read the bundle {self.path}: {error.strerror}") from None
        if hashlib.sha256(text).hexdigest() != sha256:
            raise self._damaged("its index")
        index = json.loads(text)
        self.compiler: str = index["compiler"]
        self.nvrtc: str = index["nvrtc"]
        self.missing: str = index["missing"]
        fields = ("file", "kernel", "values", "gpu", "target", "key", "headers", "sourceSha256", "wonAt")
        self.entries = [
            Entry._make([*(each[field] for field in fields), Part(**each["plan"]), Part(**each["cubin"])])
            for each in index["entries"]
        ]
        self._by_key: dict[str, list[Entry]] = {}
        for entry in self.entries:
            self._by_key.setdefault(entry.key, []).append(entry)

    def __repr__(self) -> str:
        return f"<bundle {self.path} of {len(self.entries)} builds>"

    def with_key(self, key: str) -> list[Entry]:
        return self._by_key.get(key, [])

    def read(self, entry: Entry) -> tuple[str, bytes]:
        """Its launch plan and its cubin, as `launching.Launchable` takes them."""
        plan, cubin = (self._read_part(part, entry) for part in (entry.plan, entry.cubin))
        return plan.decode(), cubin

    def _read_part(self, part: Part, entry: Entry) -> bytes:
        data = os.pread(self._descriptor, part.bytes, self._parts_start + part.offset)
        if hashlib.sha256(data).hexdigest() != part.sha256:
            raise self._damaged(f"`{entry.kernel}` for {entry.target}")
        return data

    def _read_first_line(self, line: bytes) -> object:
        try:
            first = json.loads(line)
            is_ours, is_newer = first["format"] == FORMAT, first["version"] > VERSION
        except (ValueError, LookupError, TypeError, RecursionError):
            is_ours = is_newer = False
        if not is_ours:
            raise BundleError(f"{self.path} is no bundle of Tilewright's, or its first line is damaged")
        if is_newer:
            raise BundleError(
                f"the bundle {self.path} has version {first['version']} of the format, and this Tilewright reads up "
                f"to version {VERSION}; upgrade it"
            )
        return first.get("indexSha256")

    def _damaged(self, part: str) -> BundleError:
        return BundleError(f"the bundle {self.path} is damaged or cut short, in {part}; build or copy it again")
