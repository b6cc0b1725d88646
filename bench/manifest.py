"""Launches what `tl-analyze build` wrote on PyTorch's tensors and stream, by its manifest alone.

It handles kernels whose parameters are all tensors of static shape, as the cases' are.
"""

import ctypes
import functools
import json
import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

PLAN_VERSION = 1

# From cuda.h.
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
MAP_TYPES = {"int32": 3, "float16": 6, "float32": 7, "bfloat16": 9, "uint8": 0, "uint16": 1, "uint32": 2}
MAP_SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}
MAP_L2_PROMOTION_128B = 2
MAP_BYTES = 128

OPERATORS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floorDiv": operator.floordiv,
    "floorMod": operator.mod,
    "min": min,
    "max": max,
}


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    if status := getattr(_driver(), function)(*arguments):
        name = ctypes.c_char_p()
        _driver().cuGetErrorName(status, ctypes.byref(name))
        raise RuntimeError(f"{function}: {(name.value or b'unknown error').decode()}")


def _evaluate(expression: Any) -> int:
    if isinstance(expression, int):
        return expression
    name, *operands = expression
    if name == "smCount":
        return int(torch.cuda.get_device_properties().multi_processor_count)
    return OPERATORS[name](*map(_evaluate, operands))


def _holds(precondition: dict[str, Any]) -> bool:
    value = _evaluate(precondition["value"])
    return bool(value > 0 and value % precondition["multiple"] == 0)


def _array(element: Any, expressions: Sequence[Any]) -> object:
    return (element * len(expressions))(*map(_evaluate, expressions))


class _Launch:
    def __init__(self, launch: dict[str, Any], module: ctypes.c_void_p, tensors: Sequence[torch.Tensor]) -> None:
        self._function = ctypes.c_void_p()
        _call("cuModuleGetFunction", ctypes.byref(self._function), module, launch["kernel"].encode())
        _call("cuFuncSetAttribute", self._function, MAX_DYNAMIC_SHARED_SIZE_BYTES, launch["sharedBytes"])
        self._sizes = [*map(_evaluate, launch["grid"]), launch["threads"], 1, 1, launch["sharedBytes"]]

        self._pointers = [ctypes.c_void_p(tensors[index].data_ptr()) for index in launch["parameters"]]
        addresses = [ctypes.addressof(pointer) for pointer in self._pointers]
        self._maps = ctypes.create_string_buffer(MAP_BYTES * (len(launch["tensorMaps"]) + 1))
        first_map = ctypes.addressof(self._maps) + -ctypes.addressof(self._maps) % MAP_BYTES
        for index, tensor_map in enumerate(launch["tensorMaps"]):
            addresses.append(first_map + index * MAP_BYTES)
            self._encode(addresses[-1], tensor_map, tensors[tensor_map["parameter"]])
        self._arguments = _array(ctypes.c_void_p, addresses)

    @staticmethod
    def _encode(address: int, tensor_map: dict[str, Any], tensor: torch.Tensor) -> None:
        axes = len(tensor_map["sizes"])
        _call(
            "cuTensorMapEncodeTiled",
            ctypes.c_void_p(address),
            MAP_TYPES[tensor_map["dtype"]],
            axes,
            ctypes.c_void_p(tensor.data_ptr()),
            _array(ctypes.c_uint64, tensor_map["sizes"]),
            _array(ctypes.c_uint64, tensor_map["strideBytes"]),
            _array(ctypes.c_uint32, tensor_map["box"]),
            _array(ctypes.c_uint32, [1] * axes),
            0,  # No interleaving.
            MAP_SWIZZLES[tensor_map["swizzleBytes"]],
            MAP_L2_PROMOTION_128B,
            0,  # What is out of bounds reads as zero.
        )

    def __call__(self) -> None:
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        _call("cuLaunchKernel", self._function, *self._sizes, stream, self._arguments, None)


class BuiltKernel:
    """A kernel bound to its inputs. Calling it launches it, and returns its one output."""

    def __init__(self, manifest_path: Path, inputs: Sequence[torch.Tensor]) -> None:
        manifest = json.loads(manifest_path.read_text())
        plan = manifest["plan"]
        if plan["version"] != PLAN_VERSION:
            raise RuntimeError(f"expected a launch plan of version {PLAN_VERSION}, but it is {plan['version']}")
        remaining = iter(inputs)
        self._tensors = []
        for parameter in plan["parameters"]:
            shape = tuple(map(_evaluate, parameter["shape"]))
            dtype = getattr(torch, parameter["dtype"])
            tensor = next(remaining) if parameter["kind"] == "input" else torch.empty(shape, dtype=dtype, device="cuda")
            if (tensor.shape, tensor.dtype) != (shape, dtype):
                raise RuntimeError(f"{parameter['name']} must be {dtype} {shape}, not {tensor.dtype} {tensor.shape}")
            self._tensors.append(tensor)
        (self._result,) = plan["results"]

        module = ctypes.c_void_p()
        cubin = manifest_path.parent / manifest["cubin"]["file"]
        _call("cuModuleLoadData", ctypes.byref(module), cubin.read_bytes())
        variant = next(variant for variant in plan["variants"] if all(map(_holds, variant["preconditions"])))
        self._launches = [_Launch(launch, module, self._tensors) for launch in variant["launches"]]

    def __call__(self) -> torch.Tensor:
        for launch in self._launches:
            launch()
        return self._tensors[self._result]
