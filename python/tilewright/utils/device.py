"""What programs ask about the machine."""

import os
import sys
from typing import Any

from .. import _launcher, arrays
from .. import device as cards
from ..modelled import module_getattr


def card_of(device: Any = None) -> cards.Card:
    """With no GPU, the card that kernels are compiled and simulated for."""
    index = device if isinstance(device, int | None) else device.index
    if index is None or os.environ.get("TILEWRIGHT_GPU") or _launcher.count_devices() == 0:
        return cards.current_card()
    return cards.card_at(index)


def get_current_device() -> int | None:
    index = cards.current_device()
    return None if index == arrays.HOST else index


def get_max_dynamic_shared_memory(device: Any = None) -> int:
    return card_of(device).shared_bytes


def device_synchronize(device: Any = None) -> None:
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        torch.cuda.synchronize(device)


def get_available_cpu_count() -> int:
    return len(os.sched_getaffinity(0))


__getattr__ = module_getattr(__name__)
