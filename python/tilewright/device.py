"""Which GPU is here, and which of the compiler's cards stands for it. The driver is opened only when asked."""

import functools
import os
import re
import sys
from collections.abc import Mapping
from typing import NamedTuple

from . import _launcher
from .arrays import HOST
from .errors import UnsupportedError

DEFAULT_TARGET = "sm_90a"


class Card(NamedTuple):
    name: str  # As `--gpu` takes it.
    product: str
    target: str
    capability: int  # Major * 10 + minor.
    sm_count: int
    shared_bytes: int  # That one block may use.


@functools.cache
def known_cards() -> tuple[Card, ...]:
    """The first of each target is its default."""
    return tuple(Card(*facts) for facts in _launcher.known_gpus())


def current_device() -> int:
    """The index of the GPU that new work goes to, or `HOST` where there is none."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        return int(torch.cuda.current_device())
    return 0 if _launcher.count_devices() > 0 else HOST


def _nearest(capability: int) -> Card:
    """The newest card whose code runs at this capability. Code for a target such as sm_90a runs only on its own."""
    fitting = [
        card
        for card in known_cards()
        if card.capability == capability or (card.capability < capability and not card.target.endswith("a"))
    ]
    if not fitting:
        raise UnsupportedError(f"Tilewright needs sm_80 or newer, and this GPU or target is sm_{capability}")
    return max(fitting, key=lambda card: card.capability)


@functools.cache
def card_at(device: int) -> Card:
    """The real card's figures, under the name and target that it is compiled for."""
    product, capability, sm_count, shared_bytes = _launcher.describe_device(device)
    known = next((card for card in known_cards() if card.product == product), None) or _nearest(capability)
    return Card(known.name, product, known.target, capability, sm_count, shared_bytes)


def find_card(name: str) -> Card:
    """From a card's name or a target."""
    for card in known_cards():
        if card.name.lower() == name.lower():
            return card
    if match := re.fullmatch(r"sm_(\d+)[af]?", name):
        return _nearest(int(match[1]))
    names = ", ".join(card.name for card in known_cards())
    raise ValueError(f"`{name}` is neither a target such as {DEFAULT_TARGET} nor one of the cards {names}")


def current_card() -> Card:
    """What a kernel is compiled for when it names no architecture."""
    if chosen := os.environ.get("TILEWRIGHT_GPU"):
        return find_card(chosen)
    device = current_device()
    return find_card(DEFAULT_TARGET) if device == HOST else card_at(device)


def _arch_of(target: object) -> re.Match[str] | None:
    if target is None:
        target = os.environ.get("TILELANG_DEFAULT_TARGET") or "auto"
    if isinstance(target, str) and target.lstrip().startswith("{"):
        import json

        target = json.loads(target)
    if isinstance(target, Mapping):
        target = f"{target.get('kind')} {target.get('arch', '')}"
    words = str(target)
    kind = words.split()[0] if words.split() else "auto"
    if kind not in ("auto", "cuda") and not kind.startswith("sm_"):
        raise UnsupportedError(f"Tilewright compiles only for CUDA, and the target is `{kind}`")
    return re.search(r"sm_(\d+)[af]?", words)


def names_card(target: object) -> bool:
    """Whether the program or the environment chose what to compile for."""
    return _arch_of(target) is not None or bool(os.environ.get("TILEWRIGHT_GPU"))


def card_for(target: object) -> Card:
    """From TileLang's `target`: None, "auto", "cuda", "cuda -arch=sm_80", a dict, or what `determine_target` gave."""
    arch, here = _arch_of(target), current_card()
    return here if arch is None or int(arch[1]) == here.capability else find_card(arch[0])
