"""The target, as far as programs ask about it."""

from types import SimpleNamespace

from .. import device


class Target:
    kind = SimpleNamespace(name="cuda")
    keys = ("cuda", "gpu")

    def __init__(self, card: device.Card) -> None:
        self.card = card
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
