"""Runs TileLang programs on Tilewright's compiler. docs/python.md is its manual.

`import tilewright as tilelang` does that for one file, and `python -m tilewright` for a program that is not edited.
"""

import logging
from typing import TYPE_CHECKING

try:
    from ._launcher import version as _version
    from ._native import Kernel as _Kernel  # noqa: F401
except ImportError as error:
    raise ImportError(f"Tilewright needs Python 3.11 or later, and in a checkout `./dev build`: {error}") from None

from . import device, modelled, tracing
from .aliasing import install
from .autotuner import autotune
from .bundles import load_bundle
from .env import clear_cache, disable_cache, enable_cache, env, is_cache_enabled
from .errors import (
    ArgumentError,
    BundleError,
    KernelError,
    LaunchError,
    TilewrightError,
    TilewrightWarning,
    UnsupportedError,
)
from .jit import JITKernel, compile, jit, par_compile
from .math import cdiv, next_power_of_2
from .transform import PassConfigKey
from .utils.tensor import TensorSupplyType

if TYPE_CHECKING:
    from . import language, profiler, testing
    from .profiler import Profiler

__all__ = [
    "ArgumentError",
    "BundleError",
    "JITKernel",
    "KernelError",
    "LaunchError",
    "PassConfigKey",
    "Profiler",
    "TensorSupplyType",
    "TilewrightError",
    "TilewrightWarning",
    "UnsupportedError",
    "autotune",
    "cdiv",
    "clear_cache",
    "compile",
    "disable_cache",
    "enable_cache",
    "env",
    "install",
    "is_cache_enabled",
    "jit",
    "language",
    "lazy_jit",
    "load_bundle",
    "next_power_of_2",
    "par_compile",
    "profiler",
    "set_log_level",
    "testing",
]
# Programs compare it with TileLang's releases.
__version__ = f"0.1.16+tilewright.{_version}"

lazy_jit = jit
logger = logging.getLogger(__name__)


def set_log_level(level: str | int) -> None:
    """`autotune` logs each trial as INFO."""
    logger.setLevel(level.upper() if isinstance(level, str) else level)
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())


# TileLang has these in several modules, or in ones that have no file here.
for _home, _names in {
    "autotuner": "AutoTuner autotune get_autotune_inputs set_autotune_inputs",
    "autotuner.problem": "AutotuneResult",
    "backend.target": "Target check_cuda_availability check_hip_availability determine_target "
    "is_nvrtc_available target_is_cuda target_is_gfx950 target_is_hip",
    "carver.arch.driver": "get_cuda_device_properties get_device_name get_num_sms",
    "engine.lowering": "CompiledArtifact lower",
    "engine.param": "KernelParam",
    "env": "clear_cache",
    "profiler": "Profiler do_bench",
    "utils.tensor": "TensorSupplyType get_tensor_supply torch_assert_close",
}.items():
    modelled.provided.update({name: (_home, name) for name in _names.split()})
modelled.provided["target"] = ("backend", "target")
modelled.install()
tracing.default_gpu = lambda: device.current_card().name
__getattr__ = modelled.module_getattr(__name__)
