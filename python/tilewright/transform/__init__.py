"""TileLang's pass configs. Its passes themselves work on TVM's IR, which Tilewright does not have."""

from ..modelled import module_getattr
from .pass_config import PassConfigKey
from .simplify import apply_simplify, simplify_prim_func

__all__ = ["PassConfigKey", "apply_simplify", "simplify_prim_func"]
__getattr__ = module_getattr(__name__)
