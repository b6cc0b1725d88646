"""Prints results as Markdown tables that also read well in a terminal."""

from collections.abc import Sequence


def verdict(ratio: float, target: float) -> str:
    return f"{target:g}x {'met' if ratio >= target else 'MISSED'}"


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |"
        for row in (header, ["-" * width for width in widths], *rows)
    )


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(format_table(header, rows), flush=True)
