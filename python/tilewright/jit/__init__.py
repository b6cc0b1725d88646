"""Compiles kernels when they are first called."""

from ..modelled import module_getattr
from .compiling import compile, par_compile
from .decorator import JITImpl, jit
from .kernel import JITKernel

__all__ = ["JITImpl", "JITKernel", "compile", "jit", "par_compile"]
__getattr__ = module_getattr(__name__)
