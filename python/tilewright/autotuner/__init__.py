"""Chooses the fastest of a kernel's configs, with the parts of `tl-analyze tune`."""

from .interface import AutoTuner, autotune, get_autotune_inputs, set_autotune_inputs

__all__ = ["AutoTuner", "autotune", "get_autotune_inputs", "set_autotune_inputs"]
