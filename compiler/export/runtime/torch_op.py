"""A PyTorch custom op for the kernel whose manifest and cubins lie beside this file. Written by Tilewright.

Call the function of the kernel's name, also called `op`, with its tensors and run-time scalars in order. It needs
PyTorch and NVIDIA's driver, and never compiles.
"""

import ctypes
import functools
import hashlib
import json
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

Json = dict[str, Any]
Layout = tuple[torch.dtype, tuple[int, ...], tuple[int, ...]]

_HERE = Path(__file__)
_TEXT = _HERE.with_name(_HERE.stem.removesuffix("_torch") + ".manifest.json").read_bytes()
MANIFEST: Json = json.loads(_TEXT)
_NAME: str = MANIFEST["name"]
_PARAMETERS: list[Json] = MANIFEST["plan"]["parameters"]
_RESULTS: list[int] = MANIFEST["plan"]["results"]

_ALIGNMENT = 16
_MOST_BLOCKS = (2**31 - 1, 65535, 65535)
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul},
    **{"floorDiv": operator.floordiv, "floorMod": operator.mod, "min": torch.sym_min, "max": torch.sym_max},
}
# Elements of four bits lie two to a byte, along the last axis.
_PACKED = {"int4": "int8", "uint4": "uint8", "float4_e2m1fn": "float4_e2m1fn_x2"}
_TORCH_NAMES = {**_PACKED, "tfloat32": "float32"}

# From cuda.h.
_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14
_PORTABLE_CLUSTER_BLOCKS = 8
_MAP_SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}
_MAP_L2_PROMOTION_128B = 2
_MAP_BYTES = 128


def _indices(*kinds: str) -> list[int]:
    return [index for index, parameter in enumerate(_PARAMETERS) if parameter["kind"] in kinds]


def _dtype_of(parameter: Json) -> torch.dtype:
    name: str = parameter["dtype"]
    return getattr(torch, _TORCH_NAMES.get(name, name))


def _find_sources() -> dict[int, tuple[int, str, int]]:
    """For each size that an input gives: that input, its field, and the axis."""
    sources: dict[int, tuple[int, str, int]] = {}
    for field in ("shape", "strideElements"):
        for index in _indices("input"):
            for axis, size in enumerate([] if _PARAMETERS[index].get("isPointer") else _PARAMETERS[index][field]):
                if isinstance(size, list) and size[0] == "parameter" and _PARAMETERS[size[1]]["kind"] == "symbol":
                    sources.setdefault(size[1], (index, field, axis))
    return sources


_SOURCES = _find_sources()
_PASSED = [index for index in _indices("input", "scalar", "symbol") if index not in _SOURCES]
_ALLOCATED = _indices("output", "scratch")
_TENSORS = [(place, index) for place, index in enumerate(_PASSED) if _PARAMETERS[index]["kind"] == "input"]
_FLOATS = [
    (place, index)
    for place, index in enumerate(_PASSED)
    if _PARAMETERS[index]["kind"] != "input" and "float" in _PARAMETERS[index]["dtype"]
]
_INTEGERS = [pair for pair in enumerate(_PASSED) if pair not in _TENSORS + _FLOATS]
_WRITTEN = [place for place, index in _TENSORS if _PARAMETERS[index]["isWritten"]]


def _evaluate(size: Any, values: dict[int, Any], sm_count: int = 0) -> Any:
    if isinstance(size, int):
        return size
    if size[0] in ("parameter", "smCount"):
        return values[size[1]] if size[0] == "parameter" else sm_count
    return _OPERATORS[size[0]](_evaluate(size[1], values, sm_count), _evaluate(size[2], values, sm_count))


def _refuse(parameter: Json, must: str, wanted: object, given: object) -> ValueError:
    return ValueError(f"{_NAME}: '{parameter['name']}' must {must} {wanted}, but got {given}")


def _bind(layouts: Sequence[Layout | None], integers: Sequence[Any]) -> dict[int, Any]:
    """The value of each integer parameter."""
    values = {index: value for (_, index), value in zip(_INTEGERS, integers, strict=True)}
    given = {index: layout for (_, index), layout in zip(_TENSORS, layouts, strict=True)}
    for symbol, (index, field, axis) in _SOURCES.items():
        parameter, layout = _PARAMETERS[index], given[index]
        rank = len(parameter["shape"])
        if layout is None or len(layout[1]) != rank:
            raise _refuse(parameter, "have rank", rank, layout and f"shape {tuple(layout[1])}")
        # Packing halves the last size, and the strides of the other axes.
        is_halved = parameter["dtype"] in _PACKED and (axis == rank - 1) == (field == "shape")
        values[symbol] = layout[1 if field == "shape" else 2][axis] * (2 if is_halved else 1)
    return values


def _layout_of(parameter: Json, values: dict[int, Any]) -> Layout:
    shape, strides = ([_evaluate(size, values) for size in parameter[field]] for field in ("shape", "strideElements"))
    if parameter["dtype"] in _PACKED and shape:
        shape[-1], strides[:-1] = (shape[-1] + 1) // 2, [stride // 2 for stride in strides[:-1]]
    return _dtype_of(parameter), tuple(shape), tuple(strides)


def _check(layouts: Sequence[Layout | None], values: dict[int, int]) -> None:
    for index, value in values.items():
        parameter = _PARAMETERS[index]
        limits = torch.iinfo(torch.uint8 if parameter["dtype"] == "bool" else _dtype_of(parameter))
        if not limits.min <= value <= limits.max:
            raise _refuse(parameter, "fit in", parameter["dtype"], value)
    for (_, index), layout in zip(_TENSORS, layouts, strict=True):
        parameter = _PARAMETERS[index]
        if layout is None or parameter.get("isPointer"):
            continue
        dtype, shape, strides = _layout_of(parameter, values)
        if layout[0] != dtype and not (parameter["dtype"] in _PACKED and layout[0] in (torch.int8, torch.uint8)):
            raise _refuse(parameter, "be", dtype, layout[0])
        if layout[1] != shape:
            raise _refuse(parameter, "have shape", shape, tuple(layout[1]))
        if all(shape) and any(n > 1 and a != b for n, a, b in zip(shape, strides, layout[2], strict=True)):
            raise _refuse(parameter, "have strides", strides, layout[2])


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _require(step: str, result: int) -> None:
    if result != 0:
        meaning = ctypes.c_char_p()
        _driver().cuGetErrorString(result, ctypes.byref(meaning))
        raise RuntimeError(f"{_NAME}: {step} failed: {(meaning.value or b'an unknown error').decode()} ({result})")


@functools.cache
def _choose(gpu: int) -> Json:
    """The part of the manifest whose cubin suits a GPU best."""
    major, minor = torch.cuda.get_device_capability(gpu)
    builds: list[Json] = [MANIFEST, *MANIFEST.get("otherTargets", [])]
    for older in range(minor, -1, -1):
        for build in builds:
            if build["target"] in (f"sm_{major}{older}", f"sm_{major}{minor}a"):
                return build
    targets = ", ".join(build["target"] for build in builds)
    raise ValueError(f"{_NAME}: it was built for {targets}, but GPU {gpu} is sm_{major}{minor}")


@functools.cache
def _load(file: str, sha256: str) -> tuple[ctypes.c_void_p, bytes]:
    """The driver may read the bytes at any later time."""
    cubin, library, version = _HERE.with_name(file).read_bytes(), ctypes.c_void_p(), ctypes.c_int()
    if hashlib.sha256(cubin).hexdigest() != sha256:
        raise RuntimeError(f"{_NAME}: {file} is not the cubin that its manifest describes; build both again")
    _driver().cuDriverGetVersion(ctypes.byref(version))
    needed, found = int(MANIFEST["nvrtc"]["version"].split(".")[0]), version.value // 1000
    if found < needed:
        raise RuntimeError(f"{_NAME}: its cubin needs a driver for CUDA {needed}, but this one is for CUDA {found}")
    _require("loading the cubin", _driver().cuLibraryLoadData(ctypes.byref(library), cubin, *(None, None, 0) * 2))
    return library, cubin


@dataclass(frozen=True, eq=False)
class _Map:
    parameter: int
    dtype: int
    sizes: list[int]
    stride_bytes: list[int]
    box: list[int]
    swizzle: int


@dataclass(frozen=True, eq=False)
class _Launch:
    kernel: ctypes.c_void_p
    configuration: tuple[int, ...]
    is_cooperative: bool
    parameters: list[int]
    maps: list[_Map]


def _prepare(launch: Json, gpu: int, evaluate: Callable[[list[Any]], list[int]]) -> _Launch:
    grid, cluster = evaluate(launch["grid"]), launch.get("cluster", [1, 1, 1])
    if any(blocks > most or blocks % size for blocks, most, size in zip(grid, _MOST_BLOCKS, cluster, strict=True)):
        raise ValueError(f"{_NAME}: the grid must be clusters of {cluster} within {_MOST_BLOCKS}, but is {grid}")
    kernel, (library, _) = ctypes.c_void_p(), _load(**_choose(gpu)["cubin"])
    _require(
        "finding the kernel", _driver().cuLibraryGetKernel(ctypes.byref(kernel), library, launch["kernel"].encode())
    )
    attributes = {_MAX_DYNAMIC_SHARED_SIZE_BYTES: launch["sharedBytes"]}
    if math.prod(cluster) > _PORTABLE_CLUSTER_BLOCKS:
        attributes[_NON_PORTABLE_CLUSTER_SIZE_ALLOWED] = 1
    for attribute, value in attributes.items():
        _require("setting the kernel up", _driver().cuKernelSetAttribute(attribute, value, kernel, gpu))
    maps = [
        _Map(
            each["parameter"],
            each["dataType"],
            evaluate(each["sizes"]),
            evaluate(each["strideBytes"]),
            each["box"],
            _MAP_SWIZZLES[each["swizzleBytes"]],
        )
        for each in launch["tensorMaps"]
    ]
    configuration = (*grid, launch["threads"], 1, 1, launch["sharedBytes"])
    return _Launch(kernel, configuration, launch.get("cooperative", False), launch["parameters"], maps)


@functools.lru_cache(1024)
def _resolve(
    gpu: int, layouts: tuple[Layout | None, ...], integers: tuple[int, ...]
) -> tuple[list[int], list[Layout], list[_Launch]]:
    """All of a call that its addresses do not decide."""
    values = _bind(layouts, integers)
    _check(layouts, values)
    sm_count = torch.cuda.get_device_properties(gpu).multi_processor_count

    def evaluate(sizes: list[Any]) -> list[int]:
        return [_evaluate(size, values, sm_count) for size in sizes]

    def holds(precondition: Json) -> bool:
        (value,) = evaluate([precondition["value"]])
        return value > 0 and not value % precondition["multiple"]

    for variant in _choose(gpu)["plan"]["variants"]:
        if all(map(holds, variant["preconditions"])):
            return (
                [values.get(index, 0) for index in range(len(_PARAMETERS))],
                [_layout_of(_PARAMETERS[index], values) for index in _ALLOCATED],
                [_prepare(each, gpu, evaluate) for each in variant["launches"] if min(evaluate(each["grid"])) > 0],
            )
    raise ValueError(f"{_NAME}: its TMA copies need tensors that are not empty, with rows that are multiples of 16 B")


@functools.lru_cache(1024)
def _encode(described: _Map, address: int) -> tuple[int, object]:
    """The address of a tensor map, and what keeps it there."""
    room, rank = ctypes.create_string_buffer(2 * _MAP_BYTES), len(described.sizes)
    start = ctypes.addressof(room) + -ctypes.addressof(room) % _MAP_BYTES
    wide, narrow = ctypes.c_uint64 * rank, ctypes.c_uint32 * rank
    result = _driver().cuTensorMapEncodeTiled(
        *(ctypes.c_void_p(start), described.dtype, rank, ctypes.c_void_p(address)),
        *(wide(*described.sizes), wide(*described.stride_bytes), narrow(*described.box), narrow(*[1] * rank)),
        *(0, described.swizzle, _MAP_L2_PROMOTION_128B, 0),
    )
    _require(f"addressing '{_PARAMETERS[described.parameter]['name']}' with TMA", result)
    return start, room


@functools.lru_cache(1024)
def _bits_of(number: str, index: int) -> int:
    held = torch.tensor([float.fromhex(number)], dtype=_dtype_of(_PARAMETERS[index]), device="cpu")
    return int.from_bytes(bytes(held.view(torch.uint8).tolist()), "little")


def _device_of(arguments: Sequence[Any]) -> torch.device:
    devices = [arguments[place].device for place, _ in _TENSORS if arguments[place] is not None]
    return next((each for each in devices if each.type != "cpu"), None) or torch.device(
        "cuda", torch.cuda.current_device()
    )


def _describe(arguments: Sequence[Any]) -> tuple[tuple[Layout | None, ...], tuple[Any, ...]]:
    tensors = [arguments[place] for place, _ in _TENSORS]
    layouts = [None if each is None else (each.dtype, each.shape, each.stride()) for each in tensors]
    return tuple(layouts), tuple([arguments[place] for place, _ in _INTEGERS])


def _allocate(layouts: list[Layout], device: torch.device) -> dict[int, torch.Tensor]:
    return {
        index: torch.empty_strided(shape, strides, dtype=dtype, device=device)
        for index, (dtype, shape, strides) in zip(_ALLOCATED, layouts, strict=True)
    }


def _return(allocated: dict[int, torch.Tensor]) -> Any:
    return allocated[_RESULTS[0]] if len(_RESULTS) == 1 else tuple(allocated[index] for index in _RESULTS) or None


def _fake(*arguments: Any) -> Any:
    values = _bind(*_describe(arguments))
    return _return(_allocate([_layout_of(_PARAMETERS[index], values) for index in _ALLOCATED], _device_of(arguments)))


def _run(*arguments: Any) -> Any:
    device = _device_of(arguments)
    if device.index != torch.cuda.current_device():
        with torch.cuda.device(device):
            return _run(*arguments)
    # A thread that has not used the GPU yet has no context.
    torch.cuda.set_device(device.index)
    values, outputs, launches = _resolve(device.index, *_describe(arguments))
    slots = (ctypes.c_uint64 * len(values))(*values)
    for place, index in _TENSORS:
        if (tensor := arguments[place]) is None:
            continue
        if tensor.device != device:
            raise _refuse(_PARAMETERS[index], "be on", device, tensor.device)
        slots[index] = address = tensor.data_ptr()
        if address % _ALIGNMENT:
            raise _refuse(_PARAMETERS[index], "start at a multiple of", f"{_ALIGNMENT} bytes", hex(address))
    for place, index in _FLOATS:
        slots[index] = _bits_of(arguments[place].hex(), index)
    allocated = _allocate(outputs, device)
    for index, tensor in allocated.items():
        slots[index] = tensor.data_ptr()

    # The driver reads as many bytes as a parameter has, and a narrow value is the low bytes of its slot.
    first, stream = ctypes.addressof(slots), ctypes.c_void_p(torch._C._cuda_getCurrentRawStream(device.index))
    for launch in launches:
        maps = [_encode(each, slots[each.parameter]) for each in launch.maps]
        addresses = [first + 8 * index for index in launch.parameters] + [start for start, _ in maps]
        start = _driver().cuLaunchCooperativeKernel if launch.is_cooperative else _driver().cuLaunchKernel
        pointers = (ctypes.c_void_p * len(addresses))(*addresses)
        _require("the launch", start(launch.kernel, *launch.configuration, stream, pointers, None))
    for place in _WRITTEN:
        if arguments[place] is not None:
            torch.autograd.graph.increment_version(arguments[place])
    return _return(allocated)


def _declare(place: int, index: int) -> str:
    parameter = _PARAMETERS[index]
    kind = "float" if (place, index) in _FLOATS else "bool" if parameter["dtype"] == "bool" else "SymInt"
    if parameter["kind"] == "input":
        is_optional = not parameter.get("isUsed", True) and all(source[0] != index for source in _SOURCES.values())
        kind = "Tensor" + (f"(a{place}!)" if place in _WRITTEN else "") + ("?" if is_optional else "")
    return f"{kind} {MANIFEST['identifiers']['parameters'][index]}"


def _register() -> Any:
    # Another build of the same kernel is another op, to PyTorch's caches too.
    namespace, name = f"tilewright_{hashlib.sha256(_TEXT).hexdigest()[:12]}", MANIFEST["identifiers"]["name"]
    if not hasattr(getattr(torch.ops, namespace), name):
        arguments = ", ".join(_declare(place, index) for place, index in enumerate(_PASSED))
        results = "Tensor" if len(_RESULTS) == 1 else f"({', '.join(['Tensor'] * len(_RESULTS))})"
        torch.library.define(f"{namespace}::{name}", f"({arguments}) -> {results}")
        torch.library.impl(f"{namespace}::{name}", "default", _run)
        torch.library.register_fake(f"{namespace}::{name}", _fake)
    return getattr(getattr(torch.ops, namespace), name).default


op = _register()


def __getattr__(name: str) -> Any:
    if name != _NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return op
