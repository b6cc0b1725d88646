"""The values that one of upstream's kernels is built with, as our compiler takes them."""

import dataclasses
import enum
import inspect
import math
import numbers
from collections.abc import Sequence
from typing import Any

import tilelang
import torch
from tilelang.language.eager import builder

from bench.ours import CompileError

Values = dict[str, Any]


def expression_of(value: Any) -> str:
    """As `-D` takes it."""
    if isinstance(value, enum.Enum):
        return f"T.{type(value).__name__}.{value.name}"
    if isinstance(value, str):
        return f"T.{value}" if isinstance(value, tilelang.tvm.DataType) else repr(str(value))
    if value is None or isinstance(value, bool | torch.dtype):
        return str(value)
    if isinstance(value, numbers.Integral | tilelang.tvm.tirx.IntImm):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
    if isinstance(value, tuple | list):
        items = "".join(f"{expression_of(item)}," for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, dict):
        return "{" + ",".join(f"{expression_of(key)}:{expression_of(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tilelang.tvm.tirx.Var):
        return f"T.dynamic({value.name!r}, {str(value.dtype)!r})"
    if isinstance(value, torch.Tensor):
        return f"torch.empty({tuple(value.shape)}, dtype={value.dtype})"
    if dataclasses.is_dataclass(value):
        fields = (f"{field.name}={expression_of(getattr(value, field.name))}" for field in dataclasses.fields(value))
        return f"{type(value).__name__}({','.join(fields)})"
    raise CompileError(f"a {type(value).__name__} cannot be passed with -D")


def _enclosing_values(function: Any) -> Values:
    """The arguments of the running functions inside which `function` is being defined."""
    values: Values = {}
    for frame in (record.frame for record in inspect.stack(0)):
        code = frame.f_code
        if code.co_filename == function.__code__.co_filename and function.__qualname__.startswith(
            f"{code.co_qualname}.<locals>."
        ):
            values = {name: frame.f_locals[name] for name in inspect.getargs(code).args if name != "self"} | values
    return values


class Definitions:
    """Watches kernels being defined, since one inside a function is built from that function's arguments too."""

    def __init__(self) -> None:
        self._enclosing: dict[Any, Values] = {}
        mutate = builder.mutate

        def record(function: Any, *arguments: Any, **keywords: Any) -> Any:
            self._enclosing[function] = _enclosing_values(function)
            return mutate(function, *arguments, **keywords)

        builder.mutate = record

    def values_of(self, jit: Any, arguments: Sequence[Any], keywords: Values) -> dict[str, str]:
        jit.initialize_jit_mode(*arguments, **keywords)
        bound = jit.func._argument_binder.bind(arguments, keywords)
        values = self._enclosing[jit.func.orig_func] | bound.compile_kwargs
        if jit.mode == "eager":
            (_, constants), _ = jit.func.parse_args(*arguments, **keywords)
            if constants:
                names = (entry[-1] for entry in jit.func.p1_cache[bound.p1_key].matcher.values())
                values |= dict(zip(names, constants, strict=True))
        return {name: expression_of(value) for name, value in values.items()}
