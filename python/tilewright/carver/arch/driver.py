"""Facts about a GPU. With none, they are of the card that kernels are compiled and simulated for."""

from typing import Any

from ...modelled import module_getattr
from ...utils.device import card_of

_UNITS = {"bytes": 1, "kb": 1 << 10, "mb": 1 << 20}
# The driver keeps this much of an SM's shared memory for each block.
_RESERVED_BYTES = 1 << 10


def get_num_sms(device_id: int = 0) -> int:
    return card_of(device_id).sm_count


def get_device_name(device_id: int = 0) -> str:
    return card_of(device_id).product


def get_registers_per_block(device_id: int = 0) -> int:
    return 64 << 10


def get_shared_memory_per_block(device_id: int = 0, format: str = "bytes") -> int:
    """What a kernel gets without asking for more."""
    return (48 << 10) // _UNITS[format]


def get_max_dynamic_shared_size_bytes(device_id: int = 0, format: str = "bytes") -> int:
    """Of a whole SM."""
    return (card_of(device_id).shared_bytes + _RESERVED_BYTES) // _UNITS[format]


def get_cuda_device_properties(device_id: int = 0) -> Any:
    import torch

    return torch.cuda.get_device_properties(device_id) if torch.cuda.is_available() else None


__path__: list[str] = []
__getattr__ = module_getattr(__name__)
