"""Makes up inputs for a kernel, and compares its results."""

import enum
import math
from collections.abc import Callable
from typing import Any

from .. import arrays, device
from ..engine.param import KernelParam
from ..modelled import module_getattr

_REMEDY = "pass `input_tensors` to a profiler, or use `set_autotune_inputs` to tune"


class TensorSupplyType(enum.Enum):
    Integer = 1
    Uniform = 2
    Normal = 3
    Randn = 4
    Zero = 5
    One = 6
    Auto = 7


def is_float8_dtype(dtype: object) -> bool:
    return "float8" in str(dtype)


def map_torch_type(dtype: object) -> Any:
    return arrays.torch_dtype(str(dtype))


def _distribution(kind: TensorSupplyType, dtype: str) -> tuple[str, int, int]:
    """Its name and its two numbers. Tests choose their tolerances for these ranges, so they are TileLang's."""
    supply = TensorSupplyType
    if kind in (supply.Zero, supply.One) or (dtype == "int8" and kind in (supply.Uniform, supply.Normal)):
        return ("integers", 0, 1) if kind is supply.Zero else ("integers", 1, 2)
    if "float4" in dtype or dtype.endswith("int4"):
        return "integers", 0, 16
    if kind is supply.Uniform or (kind is supply.Auto and dtype in ("float16", "bfloat16", "float32", "tfloat32")):
        return "uniform", -1, 1
    if kind in (supply.Normal, supply.Randn):
        return "normal", -1 if kind is supply.Normal else 0, 1
    if dtype == "bool" or dtype.startswith("uint"):
        return "integers", 0, 2 if dtype == "bool" else 3
    if "e8m0" in dtype:
        return "integers", 1, 3
    return ("integers", -128, 128) if is_float8_dtype(dtype) else ("integers", -2, 3)


def _make(kind: TensorSupplyType, dtype: str, shape: arrays.Sizes, strides: arrays.Sizes) -> Any:
    law, first, second = _distribution(kind, dtype)
    is_packed = "float4" in dtype or dtype.endswith("int4")
    count = arrays.span(shape, strides)
    index = device.current_device()
    if arrays.prefers_torch(index):
        import torch

        place = "cpu" if index == arrays.HOST else f"cuda:{index}"
        if law == "integers":
            flat = torch.randint(first, second, (count,), device=place, dtype=torch.int16)
        else:
            flat = getattr(torch.empty(count, device=place), f"{law}_")(first, second)
        held = arrays.torch_dtype(dtype)
        return (flat.to(torch.uint8).view(held) if is_packed else flat.to(held)).as_strided(shape, strides)
    import numpy

    draw = numpy.random.randint if law == "integers" else getattr(numpy.random, law)
    flat = draw(first, second, count).astype(arrays.numpy_dtype(dtype))
    return numpy.ndarray(shape, flat.dtype, flat.view(numpy.uint8), 0, [step * flat.itemsize for step in strides])


def get_tensor_supply(supply_type: TensorSupplyType = TensorSupplyType.Integer) -> Callable[[KernelParam], Any]:
    """Its tensors are on the current GPU. With none they are on the CPU, and NumPy's unless PyTorch is imported."""

    def supply(param: KernelParam) -> Any:
        if not isinstance(param, KernelParam):
            param = KernelParam(param.dtype, list(param.shape))
        name = f"`{param.name}`" if param.name else "a parameter"
        if not param.is_tensor:
            raise ValueError(f"no value can be made up for the scalar {name}: {_REMEDY}")
        if not all(isinstance(size, int) for size in param.shape):
            raise ValueError(
                f"no tensor can be made up for {name}, whose shape {tuple(param.shape)} is dynamic: "
                f"{_REMEDY}, or give `dynamic_symbolic_constraints`"
            )
        dtype, shape = str(param.dtype).removeprefix("torch."), tuple(param.shape)
        if shape and ("float4" in dtype or dtype.endswith("int4")):
            shape = (*shape[:-1], (shape[-1] + 1) // 2)
            return _make(supply_type, dtype, shape, arrays.dense_strides(shape))
        return _make(supply_type, dtype, shape, tuple(param.strides or arrays.dense_strides(shape)))

    return supply


def _widen(tensor: Any) -> Any:
    """To a dtype in which its library has all arithmetic."""
    is_float = "float" in str(tensor.dtype)
    if arrays.is_numpy(tensor):
        return tensor.astype("float64")
    is_narrow = is_float and tensor.element_size() <= 4
    return tensor.detach().to_dense().float() if is_narrow else tensor.detach().to_dense().double()


def torch_assert_close(
    tensor_a: Any,
    tensor_b: Any,
    rtol: float = 1e-2,
    atol: float = 1e-3,
    max_mismatched_ratio: float = 1e-3,
    verbose: bool = False,
    equal_nan: bool = True,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    base_name: str = "LHS",
    ref_name: str = "RHS",
) -> bool:
    """Passes if at most that share of the elements has |a - b| > atol + rtol * |b|. It takes NumPy's arrays too."""
    __tracebackhide__ = True
    is_torch = arrays.is_torch(tensor_a)
    for attribute, is_checked in (
        ("shape", True),
        ("dtype", check_dtype),
        ("device", check_device and is_torch),
        ("layout", check_layout and is_torch),
        ("stride" if is_torch else "strides", check_stride),
    ):
        if not is_checked:
            continue
        ours, theirs = (getattr(tensor, attribute) for tensor in (tensor_a, tensor_b))
        ours, theirs = (ours(), theirs()) if attribute == "stride" else (ours, theirs)
        if ours != theirs:
            raise AssertionError(f"{base_name} has {attribute} {ours}, but {ref_name} has {theirs}")
    got, wanted = _widen(tensor_a).reshape(-1), _widen(tensor_b).reshape(-1)
    library = __import__("torch" if is_torch else "numpy")
    if is_torch:
        common = library.promote_types(got.dtype, wanted.dtype)
        got, wanted = got.to(common), wanted.to(got.device, common)
    is_wrong = ~library.isclose(got, wanted, rtol=rtol, atol=atol, equal_nan=equal_nan)
    count, total = int(is_wrong.sum()), math.prod(tensor_a.shape)
    allowed = int(total * max_mismatched_ratio)
    summary = f"{count} of {total} elements differ by more than {atol:g} + {rtol:g} * |{ref_name}|, and {allowed} may"
    if verbose:
        print(summary)
    if count <= allowed:
        return True
    first = rest = int(library.where(is_wrong)[0][0])
    index: list[int] = []
    for size in reversed(tensor_a.shape):
        rest, place = divmod(rest, size)
        index.insert(0, place)
    raise AssertionError(
        f"{summary}. The first is at {index}, where {base_name} has {float(got[first]):g} and {ref_name} has "
        f"{float(wanted[first]):g}. The largest difference is {float(abs(got - wanted)[is_wrong].max()):g}"
    )


__getattr__ = module_getattr(__name__)
