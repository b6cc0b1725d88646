"""What programs ask of CUDA's compiler and the GPU. Tilewright itself compiles with NVRTC."""

import os
import shutil

from .. import _native, device
from ..jit.kernel import find_nvrtc
from ..modelled import module_getattr

Version = str | tuple[int, int]


def get_target_compute_version(target: object = None) -> str:
    """Such as "9.0". With no GPU, that of the card that kernels are compiled and simulated for."""
    return "{}.{}".format(*divmod(device.card_for(target).capability, 10))


def parse_compute_version(compute_version: Version) -> tuple[int, int]:
    if not isinstance(compute_version, str):
        return compute_version
    major, _, minor = compute_version.partition(".")
    if not (major.isdigit() and minor.isdigit()):
        raise ValueError(f'a compute version looks like "9.0", but this is {compute_version!r}')
    return int(major), int(minor)


def get_target_arch(compute_version: Version) -> str:
    major, minor = parse_compute_version(compute_version)
    return f"{major}{minor}" + "a" * (major >= 9)


def have_fp16(compute_version: Version) -> bool:
    return parse_compute_version(compute_version) >= (5, 3)


def have_int8(compute_version: Version) -> bool:
    return parse_compute_version(compute_version) >= (6, 0)


def have_bf16(compute_version: Version) -> bool:
    return parse_compute_version(compute_version) >= (8, 0)


def have_fp8(compute_version: Version) -> bool:
    return parse_compute_version(compute_version) >= (8, 9)


def have_tensorcore(compute_version: Version | None = None, target: object = None) -> bool:
    return parse_compute_version(compute_version or get_target_compute_version(target)) >= (7, 0)


def have_cudagraph() -> bool:
    return True


def have_tma(target: object = None) -> bool:
    return device.card_for(target).capability >= 90


have_pdl = have_mbarrier = have_tma


def is_hopper(target: object = None) -> bool:
    return device.card_for(target).capability == 90


def get_cuda_version(cuda_path: str | None = None) -> tuple[int, ...]:
    """That of NVRTC."""
    find_nvrtc()
    return tuple(int(part) for part in _native.nvrtc_version().split("."))


def find_cuda_path() -> str:
    nvcc = shutil.which("nvcc")
    beside = nvcc and os.path.dirname(os.path.dirname(os.path.realpath(nvcc)))
    for folder in (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), beside, "/usr/local/cuda"):
        if folder and os.path.isdir(folder):
            return folder
    raise RuntimeError("no CUDA toolkit was found: set CUDA_HOME")


def get_nvcc_compiler() -> str:
    return os.path.join(find_cuda_path(), "bin", "nvcc")


__getattr__ = module_getattr(__name__)
