"""Kernels that `tl-analyze build --bundle` compiled earlier; docs/bundles.md is their manual."""

from .choosing import load_bundle
from .reading import Bundle, Entry

__all__ = ["Bundle", "Entry", "load_bundle"]
