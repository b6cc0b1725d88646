"""What `tl-analyze` asked for, and the way to tell it of anything that was left out."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    notes: str
    root: str
    # These are for `record`.
    records: str = ""
    tensors: str = ""
    run: str = ""
    floats: bool = False
    tensor_bytes: int = 0
    total_bytes: int = 0
    file_bytes: int = 0
    calls_per_kernel: int = 0
    # This is for `profile`.
    timer: str = ""


settings = Settings(**json.loads(os.environ["TILEWRIGHT_RECORDER"]))
_told: set[str] = set()


def note(sentence: str) -> None:
    """`tl-analyze` prints each distinct one when the command has ended."""
    if sentence in _told:
        return
    _told.add(sentence)
    with contextlib.suppress(OSError), open(settings.notes, "a", encoding="utf-8", errors="replace") as file:
        file.write(" ".join(sentence.split()) + "\n")


@contextlib.contextmanager
def harmless(activity: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        note(f"could not {activity}: {type(error).__name__}: {error}")
