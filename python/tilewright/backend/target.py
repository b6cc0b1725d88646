"""The target, as far as programs ask about it."""

from types import SimpleNamespace

from .. import arrays, device
from ..modelled import module_getattr


class Target:
    kind = SimpleNamespace(name="cuda")
    keys = ("cuda", "gpu")

    def __init__(self, target: object = None, host: object = None) -> None:
        self.card = card = target if isinstance(target, device.Card) else device.card_for(target)
        self.arch = card.target
        self.attrs = {"arch": card.target}

    def __repr__(self) -> str:
        return f"cuda -arch={self.arch}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Target) and self.card == other.card

    def __hash__(self) -> int:
        return hash(self.card)

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, *exception: object) -> None:
        pass


def determine_target(target: object = "auto", return_object: bool = False) -> object:
    card = device.card_for(target)
    if return_object:
        return Target(card)
    return "cuda" if target in (None, "auto") else target


def target_is_cuda(target: object) -> bool:
    return isinstance(target, Target) or "cuda" in str(target)


def target_is_hip(target: object) -> bool:
    return False


def check_cuda_availability() -> bool:
    return device.current_device() != arrays.HOST


def check_hip_availability() -> bool:
    return False


target_is_gfx950 = target_is_hip
is_nvrtc_available = True
__getattr__ = module_getattr(__name__)
