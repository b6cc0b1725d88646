"""Appends records to their file, and keeps the contents of tensors beside it.

Invariant: a line is added whole or not at all, and only after the tensors that it names, under a lock on the folder.
"""

import contextlib
import ctypes
import fcntl
import hashlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from .settings import note, settings
from .values import Json


def can_read_tensors() -> bool:
    """Reading one while a CUDA graph is captured would spoil the capture."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return not (cuda and cuda.is_initialized() and cuda.is_current_stream_capturing())


def _is_float(dtype: str) -> bool:
    return "float" in dtype or "complex" in dtype


def contents_of(name: str, tensor: Any, description: Mapping[str, Json]) -> bytes | None:
    """A .npy file, or None if the tensor's contents are not to be kept."""
    dtype = description["dtype"]
    if _is_float(dtype) and not settings.floats:
        return None
    is_torch = hasattr(tensor, "data_ptr")
    width = tensor.element_size() if is_torch else tensor.itemsize
    size = width * (tensor.numel() if is_torch else tensor.size)
    if size > settings.tensor_bytes:
        note(
            f"the contents of `{name}` were left out, as it is over {settings.tensor_bytes >> 20} MiB; see --max-tensor"
        )
        return None
    if not is_torch:
        data = tensor.tobytes()
    elif tensor.device.type == "meta":
        return None
    else:
        dense = tensor.detach().cpu().contiguous()
        data = ctypes.string_at(dense.data_ptr(), size) if size else b""
    kinds = {"bool": "b", "float16": "f", "float32": "f", "float64": "f"}
    kind = kinds.get(dtype, "i" if dtype.startswith("int") else "u")
    header = f"{{'descr': '<{kind}{width}', 'fortran_order': False, 'shape': {tuple(description['shape'])}, }}"
    header += " " * (-(len(header) + 11) % 64) + "\n"
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + bytes(data)


@contextlib.contextmanager
def _locked() -> Iterator[None]:
    folder = os.open(os.path.dirname(settings.records), os.O_RDONLY)
    try:
        # Some network file systems have no such lock. One write of a whole line is then the only protection.
        with contextlib.suppress(OSError):
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        # A child that another thread has forked meanwhile shares the lock, so closing would not release it.
        with contextlib.suppress(OSError):
            fcntl.flock(folder, fcntl.LOCK_UN)
        os.close(folder)


def _keep(data: bytes) -> str | None:
    """The count of bytes kept so far is the size of a file beside the notes, which all the processes share."""
    name = hashlib.sha256(data).hexdigest()[:24]
    path = os.path.join(settings.tensors, name + ".npy")
    if os.path.exists(path):
        return name
    with open(settings.notes + ".bytes", "ab") as meter:
        total = meter.tell() + len(data)
        if total > settings.total_bytes:
            note(f"some contents were left out once {settings.total_bytes >> 20} MiB had been kept; see --max-total")
            return None
        meter.truncate(total)
    os.makedirs(settings.tensors, exist_ok=True)
    partial = f"{path}.{os.getpid()}.tmp"
    try:
        with open(partial, "wb") as file:
            file.write(data)
        os.replace(partial, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(partial)
        note(f"some contents were left out: {settings.tensors}: {error.strerror}")
        return None
    return name


def append(record: dict[str, Json], contents: Mapping[str, bytes]) -> None:
    with _locked():
        for parameter, data in contents.items():
            if name := _keep(data):
                record["launch"][parameter]["tensor"]["contents"] = name
        text = json.dumps({**record, "run": settings.run}, ensure_ascii=False, separators=(",", ":"))
        line = (text + "\n").encode(errors="replace")
        with open(settings.records, "rb+", buffering=0) as file:
            end = file.seek(0, os.SEEK_END)
            if end + len(line) > settings.file_bytes:
                note(f"some calls were left out, as the file is full at {settings.file_bytes >> 20} MiB; see --replace")
                return
            # A writer that was killed may have left part of a line.
            if end and os.pread(file.fileno(), 1, end - 1) != b"\n":
                line = b"\n" + line
            fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
            if file.write(line) != len(line):
                file.truncate(end)
                raise OSError("the disk is full")
