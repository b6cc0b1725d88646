"""A kernel's parameters, as a function that supplies its inputs is told of them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .. import arrays
from ..launching import Parameter
from ..modelled import module_getattr

_OPERATIONS: Mapping[str, tuple[str, Any]] = {
    "add": ("({} + {})", lambda a, b: a + b),
    "sub": ("({} - {})", lambda a, b: a - b),
    "mul": ("{} * {}", lambda a, b: a * b),
    "floorDiv": ("({} // {})", lambda a, b: a // b),
    "floorMod": ("({} % {})", lambda a, b: a % b),
    "min": ("min({}, {})", min),
    "max": ("max({}, {})", max),
}


class DynamicSize:
    """A size that only a call gives."""

    def __init__(self, expression: Any, names: Sequence[str]) -> None:
        self._expression = expression
        self._names = names
        self.name = self._print(expression)

    def __repr__(self) -> str:
        return self.name

    def _print(self, part: Any) -> str:
        if isinstance(part, int):
            return str(part)
        if part[0] == "parameter":
            return str(self._names[part[1]])
        return _OPERATIONS[part[0]][0].format(*map(self._print, part[1:]))

    def evaluate(self, values: Mapping[str, int]) -> int:
        """A `KeyError` names a symbol that has no value."""

        def of(part: Any) -> int:
            if isinstance(part, int):
                return part
            if part[0] == "parameter":
                return values[self._names[part[1]]]
            return int(_OPERATIONS[part[0]][1](*map(of, part[1:])))

        return of(self._expression)


class KernelParam(NamedTuple):
    dtype: Any
    shape: list[Any]  # Of ints and `DynamicSize`s.
    name: str = ""
    strides: list[Any] | None = None  # None for a scalar, and for a tensor that is dense.
    is_tensor: bool = True

    def is_scalar(self) -> bool:
        return not self.shape

    def is_unsigned(self) -> bool:
        return str(self.dtype).startswith("uint")

    def is_float8(self) -> bool:
        return str(self.dtype).startswith("float8")

    def is_float4(self) -> bool:
        return str(self.dtype).startswith("float4")

    def is_boolean(self) -> bool:
        return str(self.dtype) == "bool"

    def torch_dtype(self) -> Any:
        return arrays.torch_dtype(str(self.dtype))

    def tilelang_dtype(self) -> Any:
        return self.dtype


def params_of(parameters: Sequence[Parameter], results: Sequence[int]) -> tuple[list[KernelParam], list[int]]:
    """Those that a caller passes or gets back, and where the results are among them."""
    from .. import language

    names = [parameter.name for parameter in parameters]
    seen = [index for index, each in enumerate(parameters) if each.is_passed or each.kind == "output"]

    def sizes(expressions: Sequence[Any]) -> list[Any]:
        return [each if isinstance(each, int) else DynamicSize(each, names) for each in expressions]

    def describe(each: Parameter) -> KernelParam:
        is_static = all(isinstance(size, int) for size in (*each.shape, *each.strides))
        strides = list(each.strides) if is_static and each.strides != arrays.dense_strides(each.shape) else None
        return KernelParam(language.dtype(each.dtype), sizes(each.shape), each.name, strides, each.kind != "scalar")

    return [describe(parameters[index]) for index in seen], [seen.index(index) for index in results]


__getattr__ = module_getattr(__name__)
