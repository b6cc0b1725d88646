from ..modelled import module_getattr
from .tensor import TensorSupplyType, torch_assert_close

__all__ = ["TensorSupplyType", "torch_assert_close"]
__getattr__ = module_getattr(__name__)
