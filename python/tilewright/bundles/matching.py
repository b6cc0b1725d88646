"""Finds the bundled build of a kernel that has just been traced.

Invariant: a build is taken only if it was made from the same tile IR, flags and headers. Names, values and the hashes
of source files only word the message for a miss.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import device
from ..errors import BundleError, notify
from ..jit.options import Options
from ..tracing import PrimFunc
from .choosing import bundles_for, may_compile
from .reading import Bundle, Entry

_MOST_LISTED = 5


class Found(NamedTuple):
    bundle: Bundle
    entry: Entry
    plan: str
    cubin: bytes


def _file_of(func: PrimFunc) -> str:
    return os.path.abspath(func.function.__code__.co_filename)


def _sha256_of(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _changed_header(entry: Entry, func: PrimFunc, seen: Sequence[tuple[str, str]]) -> str | None:
    """A header that is absent cannot have changed: a library may ship without those that it was built from."""
    known = {(os.path.basename(path), sha256) for path, sha256 in entry.headers.items()}
    for path, sha256 in seen:
        if (os.path.basename(path), sha256) not in known:
            return os.path.normpath(path)
    for relative, sha256 in entry.headers.items():
        path = os.path.normpath(os.path.join(os.path.dirname(_file_of(func)), relative))
        if _sha256_of(path) not in (None, sha256):
            return path
    return None


def _runs_on(entry: Entry, card: device.Card) -> bool:
    built = int(entry.target.removeprefix("sm_").removesuffix("a"))
    if entry.target.endswith("a"):
        return built == card.capability
    return built // 10 == card.capability // 10 and built <= card.capability


def _names_of(func: PrimFunc) -> list[str]:
    return [name for name in func.function.__qualname__.split(".") if name != "<locals>"]


class Search:
    def __init__(self, func: PrimFunc, card: device.Card, options: Options, bundles: Sequence[Bundle]) -> None:
        self.func, self.card, self.options, self.bundles = func, card, options, bundles
        self.obstacles: list[str] = []  # Why builds of this very kernel were passed over.

    def run(self) -> Found | None:
        options, card = self.options, self.card
        key, headers = self.func.identify(card.name, options.out_idx, options.pass_configs, options.compile_flags)
        same = [(bundle, entry) for bundle in self.bundles for entry in bundle.with_key(key)]
        fitting = [(bundle, entry) for bundle, entry in same if _runs_on(entry, card)]
        if same and not fitting:
            targets = ", ".join(sorted({entry.target for _, entry in same}))
            self.obstacles.append(f"It is there for {targets}; add {card.target} to --targets.")
        names = _names_of(self.func)
        fitting.sort(key=lambda each: (each[1].gpu == card.name, each[1].target, each[1].kernel in names), reverse=True)
        return next(filter(None, (self._try(bundle, entry, headers) for bundle, entry in fitting)), None)

    def _try(self, bundle: Bundle, entry: Entry, headers: Sequence[tuple[str, str]]) -> Found | None:
        if header := _changed_header(entry, self.func, headers):
            self.obstacles.append(f"The bundle is stale: {header} has changed since it was built.")
            return None
        try:
            text, cubin = bundle.read(entry)
        except BundleError as damage:
            self.obstacles.append(f"T{str(damage)[1:]}.")
            return None
        plan = json.loads(text)
        shared = max((each["sharedBytes"] for variant in plan["variants"] for each in variant["launches"]), default=0)
        if shared > self.card.shared_bytes:
            self.obstacles.append(
                f"Its build for {entry.target} needs {shared:,} B of shared memory, and this card gives a block "
                f"{self.card.shared_bytes:,} B; add {self.card.target} to --targets."
            )
            return None
        if not self.func.agrees_on_outputs(plan, self.options.out_idx):
            self.obstacles.append("Its `out_idx` counts past a tensor that `simplify` drops, which no bundle can hold.")
            return None
        return Found(bundle, entry, json.dumps(plan | {"name": self.func.name}), cubin)

    def _hints(self) -> Iterator[str]:
        path, names = _file_of(self.func), _names_of(self.func)
        others = [
            entry
            for bundle in self.bundles
            for entry in bundle.entries
            if entry.kernel in names and os.path.basename(entry.file) == os.path.basename(path)
        ]
        if not others:
            yield "It has no build of this kernel. Give `build` its file, and record a call or add a case."
            return
        if _sha256_of(path) not in (None, *(entry.source_sha256 for entry in others)):
            yield f"The bundle may be stale: {others[0].file} has changed since it was built."
        listed = list(dict.fromkeys(_describe(entry.values) or "with no values" for entry in others))
        more = f"\n  and {len(listed) - _MOST_LISTED} more" * (len(listed) > _MOST_LISTED)
        yield "It has this kernel\n  " + "\n  ".join(listed[:_MOST_LISTED]) + more
        yield "Record this call or add a case, and build it again."

    def describe_miss(self) -> str:
        place = f"{_file_of(self.func)}:{self.func.function.__code__.co_firstlineno}"
        subject = f"`{'.'.join(_names_of(self.func))}` ({place}) {_describe(self.func.describe_values())}".strip()
        if not self.bundles:
            return f"{subject} is in no bundle, since none was found or named"
        paths = " or ".join(dict.fromkeys(bundle.path for bundle in self.bundles))
        reasons = dict.fromkeys(self.obstacles or self._hints())
        return "\n".join([f"{subject} for {self.card.target} is not in {paths}", *reasons])


def _describe(values: dict[str, str]) -> str:
    return "with " + ", ".join(f"{name}={text}" for name, text in sorted(values.items())) if values else ""


def find(func: PrimFunc, card: device.Card, options: Options) -> Found | None:
    """None if it is to be compiled. Raises if it is missing and may not be."""
    bundles = bundles_for(func.function)
    search = Search(func, card, options, bundles)
    if found := search.run() if bundles else None:
        return found
    if not may_compile(bundles):
        raise BundleError(search.describe_miss())
    if bundles:
        headline, _, rest = search.describe_miss().partition("\n")
        notify(f"{headline}, so it is compiled\n{rest}")
    return None
