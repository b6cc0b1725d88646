"""Launches what `tl-analyze build` wrote on PyTorch's tensors and stream, by its manifest alone."""

import ctypes
import functools
import json
import math
import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

PLAN_VERSION = 1
TENSOR_ALIGNMENT = 16

# From cuda.h.
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14
PORTABLE_CLUSTER_BLOCKS = 8
MAP_SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}
MAP_L2_PROMOTION_128B = 2
MAP_BYTES = 128

# The dtypes that PyTorch holds under another name. Those of four bits lie two to a byte, along the last axis.
PACKED = {"int4": "int8", "uint4": "uint8", "float4_e2m1fn": "float4_e2m1fn_x2"}
HOLDERS = {**PACKED, "tfloat32": "float32"}

OPERATORS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floorDiv": operator.floordiv,
    "floorMod": operator.mod,
    "min": min,
    "max": max,
}

Json = dict[str, Any]


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    if status := getattr(_driver(), function)(*arguments):
        name = ctypes.c_char_p()
        _driver().cuGetErrorName(status, ctypes.byref(name))
        raise RuntimeError(f"{function}: {(name.value or b'unknown error').decode()}")


def _torch_dtype(parameter: Json) -> torch.dtype:
    name: str = parameter["dtype"]
    return getattr(torch, HOLDERS.get(name, name))


def _logical_layout(parameter: Json, tensor: torch.Tensor) -> tuple[list[int], list[int]]:
    """A tensor's shape and strides, in the parameter's elements."""
    shape, strides = list(tensor.shape), list(tensor.stride())
    if parameter["dtype"] in PACKED and shape:
        factor = 2 * tensor.element_size()
        return [*shape[:-1], shape[-1] * factor], [*(stride * factor for stride in strides[:-1]), strides[-1]]
    return shape, strides


class _Arguments:
    """A value for each parameter of a plan: a tensor, a number, or None for a tensor that the kernel does not use."""

    def __init__(self, parameters: Sequence[Json], given: Sequence[Any]) -> None:
        self._parameters = parameters
        passed = [index for index, parameter in enumerate(parameters) if parameter["kind"] in ("input", "scalar")]
        if len(passed) != len(given):
            names = ", ".join(parameters[index]["name"] for index in passed)
            raise RuntimeError(f"the kernel takes ({names}), but got {len(given)} arguments")
        self.values: dict[int, Any] = dict(zip(passed, given, strict=True))
        inputs = [(parameters[index], self.values[index]) for index in passed if parameters[index]["kind"] == "input"]
        inputs = [(parameter, tensor) for parameter, tensor in inputs if tensor is not None]
        for parameter, tensor in inputs:
            self._bind_symbols(parameter, tensor)
        for parameter, tensor in inputs:
            self._check(parameter, tensor)
        for index, parameter in enumerate(parameters):
            if parameter["kind"] in ("output", "scratch"):
                self.values[index] = self._allocate(parameter)

    def evaluate(self, expression: Any) -> int:
        if isinstance(expression, int):
            return expression
        name, *operands = expression
        if name == "smCount":
            return int(torch.cuda.get_device_properties().multi_processor_count)
        if name == "parameter":
            return int(self.values[operands[0]])
        return OPERATORS[name](*map(self.evaluate, operands))

    def array(self, element: Any, expressions: Sequence[Any]) -> object:
        # The driver refuses a null array, even where it reads nothing.
        return (element * (len(expressions) + 1))(*map(self.evaluate, expressions))

    def holds(self, precondition: Json) -> bool:
        value = self.evaluate(precondition["value"])
        return bool(value > 0 and value % precondition["multiple"] == 0)

    def bits_of(self, index: int) -> int:
        """What the kernel is passed."""
        parameter, value = self._parameters[index], self.values[index]
        if parameter["kind"] not in ("scalar", "symbol"):
            return 0 if value is None else int(value.data_ptr())
        if "float" not in parameter["dtype"]:
            return int(value)
        held = torch.tensor([value], dtype=_torch_dtype(parameter), device="cpu")
        return int.from_bytes(bytes(held.view(torch.uint8).tolist()), "little")

    def _bind_symbols(self, parameter: Json, tensor: torch.Tensor) -> None:
        shape, strides = _logical_layout(parameter, tensor)
        for expression, actual in zip(parameter["shape"] + parameter["strideElements"], shape + strides, strict=False):
            if isinstance(expression, list) and expression[0] == "parameter":
                self.values.setdefault(expression[1], actual)

    def _check(self, parameter: Json, tensor: torch.Tensor) -> None:
        shape, strides = _logical_layout(parameter, tensor)
        wanted_shape, wanted_strides = (list(map(self.evaluate, parameter[key])) for key in ("shape", "strideElements"))
        takes_bytes = parameter["dtype"] == "bool" and tensor.element_size() == 1
        is_right_type = parameter["dtype"] in PACKED or takes_bytes or tensor.dtype == _torch_dtype(parameter)
        if not is_right_type or shape != wanted_shape:
            raise RuntimeError(
                f"{parameter['name']} must be {parameter['dtype']} {wanted_shape}, not {tensor.dtype} {shape}"
            )
        if any(size > 1 and a != b for size, a, b in zip(shape, strides, wanted_strides, strict=True)):
            raise RuntimeError(f"{parameter['name']} must have strides {wanted_strides}, not {strides}")
        if tensor.data_ptr() % TENSOR_ALIGNMENT:
            raise RuntimeError(f"{parameter['name']} must start on a {TENSOR_ALIGNMENT}-byte boundary")

    def _allocate(self, parameter: Json) -> torch.Tensor:
        shape, strides = (list(map(self.evaluate, parameter[key])) for key in ("shape", "strideElements"))
        if parameter["dtype"] in PACKED:
            shape[-1] = (shape[-1] + 1) // 2
            strides[:-1] = [stride // 2 for stride in strides[:-1]]
        tensor = torch.empty_strided(shape, strides, dtype=_torch_dtype(parameter), device="cuda")
        # Memory that PyTorch recycles may hold the very answer, left there by a reference.
        tensor.untyped_storage().fill_(0)
        return tensor


class _Launch:
    def __init__(self, launch: Json, module: ctypes.c_void_p, arguments: _Arguments) -> None:
        self._function = ctypes.c_void_p()
        _call("cuModuleGetFunction", ctypes.byref(self._function), module, launch["kernel"].encode())
        _call("cuFuncSetAttribute", self._function, MAX_DYNAMIC_SHARED_SIZE_BYTES, launch["sharedBytes"])
        if math.prod(launch.get("cluster", [])) > PORTABLE_CLUSTER_BLOCKS:
            _call("cuFuncSetAttribute", self._function, NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
        block = launch.get("block", [launch["threads"], 1, 1])
        self._sizes = [*map(arguments.evaluate, launch["grid"]), *block, launch["sharedBytes"]]
        self._is_cooperative = launch.get("cooperative", False)

        # Another compiler's function lists its own order.
        passed = launch.get("arguments") or [
            *({"parameter": index} for index in launch["parameters"]),
            *({"tensorMap": index} for index in range(len(launch["tensorMaps"]))),
        ]
        self._slots = ctypes.create_string_buffer(MAP_BYTES * (len(passed) + 1))
        first_slot = ctypes.addressof(self._slots) + -ctypes.addressof(self._slots) % MAP_BYTES
        addresses = [first_slot + index * MAP_BYTES for index in range(len(passed))]
        for address, each in zip(addresses, passed, strict=True):
            if "tensorMap" in each:
                self._encode(address, launch["tensorMaps"][each["tensorMap"]] | each, arguments)
                continue
            # The driver reads as many bytes as a parameter has, and a narrow value is the low bytes of its slot.
            bits = arguments.bits_of(each["parameter"]) if "parameter" in each else arguments.evaluate(each["value"])
            ctypes.c_uint64.from_address(address).value = bits
        self._arguments = arguments.array(ctypes.c_void_p, addresses)

    @staticmethod
    def _encode(address: int, tensor_map: Json, arguments: _Arguments) -> None:
        axes = len(tensor_map["sizes"])
        if pixels := tensor_map.get("im2col"):
            corners = (pixels["corners"][: axes - 2], pixels["corners"][axes - 2 :])
            box = [*(arguments.array(ctypes.c_int, each) for each in corners), pixels["channels"], pixels["pixels"]]
        else:
            box = [arguments.array(ctypes.c_uint32, tensor_map["box"])]
        _call(
            "cuTensorMapEncodeIm2col" if pixels else "cuTensorMapEncodeTiled",
            ctypes.c_void_p(address),
            tensor_map["dataType"],
            axes,
            ctypes.c_void_p(arguments.bits_of(tensor_map["parameter"])),
            arguments.array(ctypes.c_uint64, tensor_map["sizes"]),
            arguments.array(ctypes.c_uint64, tensor_map["strideBytes"]),
            *box,
            arguments.array(ctypes.c_uint32, pixels["steps"] if pixels else [1] * axes),
            0,  # No interleaving.
            MAP_SWIZZLES[tensor_map["swizzleBytes"]],
            tensor_map.get("l2Promotion", MAP_L2_PROMOTION_128B),
            tensor_map.get("outOfBoundsFill", 0),  # What is out of bounds reads as zero.
        )

    def __call__(self) -> None:
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        if self._is_cooperative:
            _call("cuLaunchCooperativeKernel", self._function, *self._sizes, stream, self._arguments)
        else:
            _call("cuLaunchKernel", self._function, *self._sizes, stream, self._arguments, None)


@functools.cache
def _load(cubin: bytes) -> ctypes.c_void_p:
    module = ctypes.c_void_p()
    _call("cuModuleLoadData", ctypes.byref(module), cubin)
    return module


class BuiltKernel:
    """A kernel bound to its tensors and scalars. Calling it launches it, and returns its outputs as TileLang does."""

    def __init__(self, manifest_path: Path, given: Sequence[Any]) -> None:
        manifest = json.loads(manifest_path.read_text())
        plan = manifest["plan"]
        if plan["version"] != PLAN_VERSION:
            raise RuntimeError(f"expected a launch plan of version {PLAN_VERSION}, but it is {plan['version']}")
        # This also makes PyTorch's context current, which it is not yet on the thread that runs backward passes.
        torch.cuda.synchronize()
        self._arguments = arguments = _Arguments(plan["parameters"], given)
        results = [arguments.values[index] for index in plan["results"]]
        self._results = results[0] if len(results) == 1 else results or None
        self.written: list[torch.Tensor] = [
            arguments.values[index]
            for index, parameter in enumerate(plan["parameters"])
            if parameter["kind"] == "output" or (parameter["kind"] == "input" and parameter["isWritten"])
        ]

        module = _load((manifest_path.parent / manifest["cubin"]["file"]).read_bytes())
        variant = next((each for each in plan["variants"] if all(map(arguments.holds, each["preconditions"]))), None)
        if variant is None:
            raise RuntimeError(f"no variant of {plan['name']} takes tensors of these sizes")
        self._launches = [
            _Launch(launch, module, arguments)
            for launch in variant["launches"]
            if all(arguments.evaluate(blocks) > 0 for blocks in launch["grid"])
        ]

    def __call__(self) -> Any:
        for launch in self._launches:
            launch()
        return self._results
