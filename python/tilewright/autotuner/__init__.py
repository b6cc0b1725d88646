"""Chooses the fastest of a kernel's configs, with the parts of `tl-analyze tune`."""

from ..modelled import module_getattr
from .interface import AutoTuner, autotune, get_autotune_inputs, set_autotune_inputs

__all__ = ["AutoTuner", "autotune", "get_autotune_inputs", "set_autotune_inputs"]
__getattr__ = module_getattr(__name__)
