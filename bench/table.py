"""Prints results as Markdown tables that also read well in a terminal."""

from collections.abc import Sequence


def verdict(ratio: float, target: float) -> str:
    return f"{target:g}x {'met' if ratio >= target else 'MISSED'}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, ["-" * width for width in widths], *rows):
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |", flush=True)
