"""All that depends on the library of a tensor: PyTorch, NumPy, or whatever has `__cuda_array_interface__`.

No library is imported until a caller has passed one of its tensors or asked for one.
"""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from .errors import ArgumentError

HOST = -1
FOREIGN = -2

Sizes = tuple[int, ...]
# The address, the device, the dtype's name, the bytes of an element, the shape and the strides in elements.
Facts = tuple[int, int, str, int, Sizes, Sizes]
Allocator = Callable[[Sizes, Sizes], Any]

# What holds a dtype that a library lacks. Elements of 4 bits go two to a byte.
_HOLDERS = {"tfloat32": "float32", "int4": "int8", "uint4": "uint8", "float8_e4m3": "float8_e4m3fn"}
_PACKED = "float4_e2m1fn"


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_numpy(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray)


def is_tensor(value: object) -> bool:
    return is_torch(value) or is_numpy(value)


def torch_dtype(name: str) -> Any:
    import torch

    if name == _PACKED:
        return getattr(torch, "float4_e2m1fn_x2", torch.uint8)
    return getattr(torch, _HOLDERS.get(name, name))


def numpy_dtype(name: str) -> Any:
    import numpy

    name = "uint8" if name == _PACKED else _HOLDERS.get(name, name)
    if not name.startswith(("bfloat", "float8")):
        return numpy.dtype(name)
    if importlib.util.find_spec("ml_dtypes") is None:
        raise ArgumentError(f"NumPy has no {name}: install ml_dtypes, or pass PyTorch tensors")
    return numpy.dtype(getattr(importlib.import_module("ml_dtypes"), name))


def describe(value: Any) -> Facts | None:
    """None for what is no tensor."""
    if is_torch(value):
        device = value.get_device() if value.is_cuda else HOST if value.is_cpu else FOREIGN
        name = str(value.dtype).removeprefix("torch.").removesuffix("_x2")
        return value.data_ptr(), device, name, value.element_size(), tuple(value.shape), value.stride()
    if is_numpy(value):
        size = max(value.itemsize, 1)
        # ml_dtypes gives a 4-bit element a whole byte, and its float8_e4m3 is not NVIDIA's.
        is_usable = value.dtype.isnative and value.dtype.name not in (_PACKED, "int4", "uint4", "float8_e4m3")
        strides = tuple(stride // size if stride % size == 0 else -1 for stride in value.strides)
        return value.ctypes.data, HOST, value.dtype.name if is_usable else "", size, value.shape, strides
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface is None:
        return None
    import numpy

    dtype = numpy.dtype(getattr(value, "dtype", interface["typestr"]))
    shape = tuple(interface["shape"])
    steps = interface.get("strides")
    strides = tuple(step // dtype.itemsize for step in steps) if steps else dense_strides(shape)
    device = getattr(getattr(value, "device", None), "id", 0)
    return interface["data"][0], device, dtype.name, dtype.itemsize, shape, strides


def dense_strides(shape: Sizes) -> Sizes:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def span(shape: Sizes, strides: Sizes) -> int:
    """How many elements lie from the first to the last."""
    return 0 if 0 in shape else 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def prefers_torch(device: int) -> bool:
    """Which library makes tensors when the caller has passed none."""
    return "torch" in sys.modules or device != HOST or importlib.util.find_spec("numpy") is None


def allocator(like: object, device: int, dtype: str) -> Allocator:
    """Makes uninitialised tensors of the library of `like`. PyTorch stands in for other libraries on a GPU."""
    if is_torch(like) or (not is_numpy(like) and prefers_torch(device)):
        import torch

        place = torch.device("cpu") if device == HOST else torch.device("cuda", device)
        return functools.partial(torch.empty_strided, dtype=torch_dtype(dtype), device=place)
    import numpy

    held = numpy_dtype(dtype)

    def allocate(shape: Sizes, strides: Sizes) -> Any:
        if strides == dense_strides(shape):
            return numpy.empty(shape, held)
        memory = numpy.empty(span(shape, strides), held)
        return numpy.ndarray(shape, held, memory.view(numpy.uint8), 0, [stride * held.itemsize for stride in strides])

    return allocate


def current_stream(like: object, device: int) -> int:
    interface = None if is_torch(like) else getattr(like, "__cuda_array_interface__", None)
    if interface is not None and interface.get("stream"):
        return int(interface["stream"])
    torch = sys.modules.get("torch")
    return int(torch._C._cuda_getCurrentRawStream(device)) if torch and torch.cuda.is_initialized() else 0


def on_stream(stream: Any, values: tuple[Any, ...]) -> AbstractContextManager[Any]:
    """Makes a stream PyTorch's current one on the tensors' device, so that outputs belong to it too."""
    import torch

    place = next((value.device for value in values if is_torch(value)), None)
    if place is not None and place.type != "cuda":
        raise ArgumentError(f"a stream was passed, but the tensors are on {place}")
    if isinstance(stream, int):
        stream = torch.cuda.ExternalStream(stream, place) if stream else torch.cuda.default_stream(place)
    context: AbstractContextManager[Any] = torch.cuda.stream(stream)
    return context


def duplicate(tensor: Any, device: Any = None) -> Any:
    """A copy in fresh memory with the same strides, whatever they are. `device` is PyTorch's."""
    if is_numpy(tensor):
        facts = describe(tensor)
        assert facts is not None
        copy = allocator(tensor, HOST, tensor.dtype.name)(facts[4], facts[5])
        copy[...] = tensor
        return copy
    shape, strides = tuple(tensor.shape), tensor.stride()
    memory = _bits(tensor.detach()).as_strided((span(shape, strides),), (1,))
    return memory.to(device or tensor.device, copy=True).as_strided(shape, strides).view(tensor.dtype)


def assign(target: Any, source: Any) -> None:
    """Copies between PyTorch tensors of one shape and dtype, unseen by autograd as a kernel's writes are."""
    _bits(target.data).copy_(_bits(source))


def _bits(tensor: Any) -> Any:
    """PyTorch cannot copy every dtype of one byte."""
    return tensor.view(sys.modules["torch"].uint8) if tensor.element_size() == 1 else tensor


def as_list(results: object) -> list[Any]:
    """What a kernel or a reference returned: nothing, a tensor, or several."""
    return [] if results is None else list(results) if isinstance(results, list | tuple) else [results]
