"""Reads descriptors, addresses and barrier counts out of both compilers' CUDA, and compares them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from bench.blackwell.integers import Scope

START_BITS = 0x3FFF
# In a block-scaled instruction, these choose a byte of each word of scales.
SCALE_BITS = 0x60000030


@dataclass
class Figures:
    instructions: set[int] = field(default_factory=set)
    # These are by instruction and operand.
    layouts: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    offsets: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    columns: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    allocated: int = 0
    barriers: Counter[int] = field(default_factory=Counter)

    def add_mma(self, scope: Scope, instruction: str, descriptors: dict[str, str], addresses: dict[str, str]) -> None:
        values = scope.values_of(instruction)
        self.instructions |= values
        name = f"{min(values) & ~(SCALE_BITS if 'scales of A' in addresses else 0):#010x}"
        for operand, text in descriptors.items():
            for descriptor in scope.values_of(text):
                self.layouts[f"{operand} of {name}"].add(descriptor & ~START_BITS)
                self.offsets[f"{operand} of {name}"].add((descriptor & START_BITS) << 4)
        for operand, text in addresses.items():
            self.columns[f"{operand} of {name}"] |= scope.values_of(text)


def _split_arguments(text: str) -> list[str]:
    arguments, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += character
    return [argument.strip() for argument in arguments]


def _add_mma(figures: Figures, scope: Scope, form: str, operands: list[str], scales: list[str]) -> None:
    d, a, b, instruction = operands
    addresses = {"D": d, **dict(zip(["scales of A", "scales of B"], scales, strict=False))}
    if "_ts" in form:
        figures.add_mma(scope, instruction, {"B": b}, {**addresses, "A": a})
    else:
        figures.add_mma(scope, instruction, {"A": a, "B": b}, addresses)


def figures_of_ours(source: str) -> Figures:
    figures, scope = Figures(), Scope(source)
    for line in map(str.strip, source.splitlines()):
        scope.read(line)
        if call := re.fullmatch(r"tw::tcgen05_(\w+_[st]s\w*)\((.*)\);", line):
            arguments = _split_arguments(call[2])
            _add_mma(figures, scope, call[1], arguments[:4], arguments[5:])
        elif call := re.match(r"tw::allocateTmem<\d, (\d+)>", line):
            figures.allocated += int(call[1])
        elif call := re.match(r"tw::mbarrierInit\(\d+, (\d+)\)", line):
            figures.barriers[int(call[1])] += 1
    return figures


def figures_of_upstream(source: str) -> Figures:
    figures, scope = Figures(), Scope(source)
    # Each buffer has an allocation of its own there, or a part of one, and adding to a descriptor counts bytes.
    source = re.sub(r"\*reinterpret_cast<uint32_t\*>\(\w+\)", "0", source)
    for line in map(str.strip, source.splitlines()):
        scope.read(line)
        if call := re.fullmatch(r"tl::initialize_tcgen05_descriptor\((.*)\);", line):
            name, start, *fields = _split_arguments(call[1])
            leading, stride, base, is_absolute, swizzle = map(int, fields)
            bits = leading << 16 | stride << 32 | 1 << 46 | base << 49 | is_absolute << 52 | swizzle << 61
            offset = re.search(r"\[0\]\)\) \+ (.*)\)\)$", start)
            scope.definitions[name] = f"{bits << 4} + ({offset[1] if offset else 0})"
        elif call := re.fullmatch(r"tl::increase_descriptor_offset<\w+>\((\w+), (.*)\);", line):
            scope.definitions[call[1]] += f" + ({call[2]})"
        elif call := re.fullmatch(r"tl::tcgen05mma(\w+)<.*?>\((.*)\);", line):
            a, b, d, _, instruction, *rest = (
                f"({each}) >> 4" if "desc_" in each else each for each in _split_arguments(call[2])
            )
            _add_mma(figures, scope, call[1], [d, a, b, instruction], rest if "blockscaled" in call[1] else [])
        elif call := re.match(r"tl::tmem_allocate.*, (\d+)\);", line):
            figures.allocated += int(call[1])
        elif call := re.match(r"\w+\[\d+\]\.init\((\d+)\)", line):
            figures.barriers[int(call[1])] += 1
    return figures


def _from_first(places: dict[str, set[int]]) -> dict[str, set[int]]:
    """Where a buffer starts is each compiler's own choice."""
    return {name: {place - min(each) for place in each} for name, each in places.items()}


def _list(values: Iterable[int], form: str) -> str:
    words = [format(value, form) for value in sorted(values)]
    return ", ".join(words if len(words) <= 8 else [*words[:5], "...", words[-1]]) or "none"


def compare(ours: Figures, theirs: Figures) -> tuple[list[str], list[str]]:
    """The kinds of figure that agree, and a line for each difference."""
    kinds = [
        ("instructions", {"all": ours.instructions}, {"all": theirs.instructions}, "#010x"),
        ("layouts", ours.layouts, theirs.layouts, "#018x"),
        ("offsets", _from_first(ours.offsets), _from_first(theirs.offsets), "d"),
        ("columns", _from_first(ours.columns), _from_first(theirs.columns), "d"),
        ("allocation", {"columns": {ours.allocated} - {0}}, {"columns": {theirs.allocated} - {0}}, "d"),
    ]
    agreements, differences = [], []
    for kind, own, other, form in kinds:
        # An instruction that only one side has is one difference.
        names = sorted(own.keys() & other.keys())
        lines = [
            f"{kind}, {name}: ours {_list(own[name], form)}; upstream's {_list(other[name], form)}"
            for name in names
            if own[name] != other[name]
        ]
        differences += lines
        agreements += [kind] if not lines and any(own[name] for name in names) else []
    if ours.barriers != theirs.barriers:
        counts = [
            ", ".join(f"{number} of {count}" for count, number in sorted(each.barriers.items())) or "none"
            for each in (ours, theirs)
        ]
        differences.append(f"barriers, by their arrivals: ours {counts[0]}; upstream's {counts[1]}")
    elif ours.barriers:
        agreements.append("barriers")
    return agreements, differences
