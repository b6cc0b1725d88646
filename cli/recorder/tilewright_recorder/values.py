"""Turns Python values into the JSON of a record. A function or a class is only named, never stored."""

import dataclasses
import enum
import numbers
import sys
import types
from typing import Any

from . import sources

Json = Any

MOST_ITEMS = 1024
MOST_CHARACTERS = 4096
DEEPEST = 8
COMPILERS = ("tilelang", "tilewright", "tvm", "tvm_ffi")


def is_tensor(value: object) -> bool:
    """Of PyTorch or NumPy."""
    return hasattr(type(value), "data_ptr") or type(value).__name__ == "ndarray"


def describe_tensor(tensor: Any) -> dict[str, Json]:
    if hasattr(tensor, "data_ptr"):
        strides = list(tensor.stride())
    else:
        strides = [stride // tensor.itemsize for stride in tensor.strides]
    return {"dtype": str(tensor.dtype).removeprefix("torch."), "shape": list(tensor.shape), "strides": strides}


def unknown(value: object) -> Json:
    return {"unknown": type(value).__name__}


def _package_of(kind: object) -> str:
    return (getattr(kind, "__module__", None) or "").partition(".")[0]


def _name(thing: Any) -> dict[str, Json] | None:
    """Where a class or a function can be found again."""
    name = getattr(thing, "__qualname__", "<")
    if "<" in name:
        return None
    if _package_of(thing) in COMPILERS:
        return {"module": "tilelang.language", "name": name}
    file = getattr(sys.modules.get(thing.__module__), "__file__", None)
    path = sources.key_of(file) if file else "../"
    return {"module": thing.__module__, "name": name} if path.startswith("../") else {"file": path, "name": name}


def _compiler_object(value: Any, depth: int) -> Json:
    kind = type(value).__name__.lower()
    if "dtype" in kind or kind == "datatype":
        return {"dtype": str(value)}
    if isinstance(value, str):
        return str(value)
    if kind in ("var", "sizevar", "operand") and getattr(value, "name", None):
        return {"symbol": {"name": str(value.name), "dtype": str(value.dtype)}}
    if kind in ("intimm", "floatimm"):
        return encode(value.value, depth)
    if kind == "macro":
        return encode(getattr(value, "orig_func", None) or value.__wrapped__, depth)
    return unknown(value)


def _object(value: Any, depth: int) -> Json:
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    elif isinstance(value, tuple):
        fields = dict(zip(value._fields, value, strict=True))  # type: ignore[attr-defined]
    else:
        fields = getattr(value, "__dict__", {})
    # Such as `self` in a module of PyTorch, whose layers and weights say nothing about a kernel.
    kept = {name: item for name, item in fields.items() if not name.startswith("_") or not hasattr(value, "_modules")}
    where = _name(type(value))
    if not kept and not (where and "file" in where):
        return unknown(value)
    encoded = {name: encode(item, depth) for name, item in list(kept.items())[:MOST_ITEMS]}
    return {"object": {**(where or {"name": type(value).__name__}), "fields": encoded}}


def _container(value: Any, depth: int) -> Json:
    if len(value) > MOST_ITEMS:
        return unknown(value)
    if isinstance(value, dict):
        return {"dict": [[encode(key, depth), encode(item, depth)] for key, item in value.items()]}
    items = [encode(item, depth) for item in value]
    if isinstance(value, set | frozenset):
        return {"set": sorted(items, key=str)}
    return items if isinstance(value, list) else {"tuple": items}


def encode(value: Any, depth: int = 0) -> Json:
    if value is None or isinstance(value, bool):
        return value
    depth += 1
    if depth > DEEPEST:
        return unknown(value)
    if isinstance(value, enum.Enum):
        where = _name(type(value))
        if where and "file" not in where and isinstance(value, str):
            return encode(value.value, depth)
        return {"named": {**where, "name": f"{where['name']}.{value.name}"}} if where else unknown(value)
    if _package_of(type(value)) in COMPILERS:
        return _compiler_object(value, depth)
    if isinstance(value, numbers.Integral):
        return int(value) if -(2**63) <= int(value) < 2**64 else unknown(value)
    if isinstance(value, numbers.Real):
        return {"float": repr(float(value))}
    if isinstance(value, str):
        is_text = len(value) <= MOST_CHARACTERS and not any("\ud800" <= letter <= "\udfff" for letter in value)
        return str(value) if is_text else unknown(value)
    if is_tensor(value):
        return {"tensor": describe_tensor(value)}
    if _package_of(type(value)) == "torch" and type(value).__name__ in ("dtype", "device"):
        is_dtype = type(value).__name__ == "dtype"
        return {"torchDtype": str(value).removeprefix("torch.")} if is_dtype else {"device": value.type}
    if _package_of(type(value)) == "numpy" and type(value).__name__ in ("bool", "bool_"):
        return bool(value)
    if isinstance(value, list | tuple | set | frozenset | dict) and not hasattr(value, "_fields"):
        return _container(value, depth)
    if isinstance(value, type | types.FunctionType | types.BuiltinFunctionType):
        where = _name(value)
        return {"named": where} if where else unknown(value)
    return unknown(value) if isinstance(value, types.ModuleType) else _object(value, depth)


def is_plain(encoded: Json) -> bool:
    """Whether it is all numbers, dtypes and short words: fit to keep though nobody passed it to the kernel."""
    if isinstance(encoded, str):
        return len(encoded) <= 32 and encoded.isprintable()
    if isinstance(encoded, list):
        return len(encoded) <= 64 and all(map(is_plain, encoded))
    if not isinstance(encoded, dict):
        return True
    ((kind, content),) = encoded.items()
    if kind == "object":
        return "file" in content and is_plain(list(content["fields"].values()))
    return kind in ("float", "dtype", "torchDtype", "tuple", "set", "dict") and is_plain(content)
