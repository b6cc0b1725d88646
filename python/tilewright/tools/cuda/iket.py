"""Lets a program that asks for upstream's in-kernel tracer run without it. Its markers compile to nothing."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from ...errors import TilewrightWarning
from ...modelled import module_getattr

__getattr__ = module_getattr(__name__)

_Folder = str | os.PathLike[str] | None
_folders: list[Path | None] = [None]


@contextlib.contextmanager
def session(*, output_dir: _Folder = None, **_tracing_options: object) -> Iterator[None]:
    message = "iket records nothing under Tilewright; `tl-analyze profile --timeline` needs no markers"
    warnings.warn(message, TilewrightWarning, stacklevel=3)
    _folders.append(_folders[-1] if output_dir is None else Path(output_dir))
    try:
        yield
    finally:
        _folders.pop()


def output_dir() -> Path | None:
    return _folders[-1]


def output_path(name: str, directory: _Folder = None) -> Path:
    folder = Path(directory or output_dir() or ".")
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def event_table() -> list[object]:
    return []


def trace_files(directory: _Folder = None) -> list[Path]:
    return []


def runtime_payloads_enabled() -> bool:
    return False
