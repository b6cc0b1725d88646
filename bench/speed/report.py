"""The tables and the chart of docs/benchmarks.md, and a line for each contender."""

import dataclasses
import html
import math
import statistics
from collections.abc import Sequence

from bench.speed.cases import HELD_OUT, OWN, SUITE, TABLE, TARGETS, TUNED, Case
from bench.speed.entries import LIBRARY, OURS, UPSTREAM, Heat
from bench.table import format_table, verdict

HEADINGS = {
    TABLE: "Large examples",
    TARGETS: "Grouped-query backward",
    SUITE: "Upstream's speed suite",
    TUNED: "Other shapes, tuned on",
    HELD_OUT: "Held out",
    OWN: "Our own examples",
}
SUMMARISED = (TABLE, SUITE, TUNED, HELD_OUT)
MEAN_TARGETS = {TABLE: 1.25, SUITE: 1.15}
START_MARK, END_MARK = "<!-- measured -->", "<!-- end of measured -->"
NEW_LINE = "\n"
LEAST_RATIO = 0.97
SLACK_MICROSECONDS = 0.3


@dataclasses.dataclass
class Row:
    """A case's microseconds. None where a contender is absent, or failed in any of the case's calls."""

    case: Case
    ours: float | None
    upstream: float | None
    library: float | None

    def against(self, rival: float | None) -> float | None:
        return rival / self.ours if rival and self.ours else None

    @property
    def is_behind(self) -> bool:
        if not self.ours or not self.upstream:
            return False
        return self.upstream < LEAST_RATIO * self.ours and self.upstream < self.ours - SLACK_MICROSECONDS


def rows_of(cases: Sequence[Case], heats: Sequence[Heat]) -> list[Row]:
    def row(case: Case) -> Row:
        own = [heat for heat in heats if heat.case.name == case.name]

        def total(name: str) -> float | None:
            medians = [heat.median(name) for heat in own]
            return sum(filter(None, medians)) / own[0].runs if medians and all(medians) else None

        return Row(case, total(OURS), total(UPSTREAM), own[0].median(LIBRARY) if own else None)

    return list(map(row, cases))


def describe(heat: Heat) -> str:
    lines = [f"{heat.case.name}: {heat.call.kernel}"]
    rival = heat.median(UPSTREAM) or heat.median(LIBRARY)
    for entry in heat.entries:
        median = heat.median(entry.name)
        if entry.same_as or not median:
            lines.append(f"  {entry.name:32} {entry.problem or 'same code as ' + entry.same_as}")
            continue
        spread = f"({min(entry.microseconds):.1f} to {max(entry.microseconds):.1f})"
        ratio = f"{rival / median:.3f}x" if rival else ""
        lines.append(
            f"  {entry.name:32} {median:8.2f} µs {spread:20} {ratio:7} error {entry.error:.0e} {entry.resources}"
        )
    return "\n".join(lines)


def _ratios(rows: Sequence[Row], group: str) -> list[float]:
    return [ratio for row in rows if row.case.group == group and (ratio := row.against(row.upstream))]


def _summary(rows: Sequence[Row]) -> str:
    lines = []
    for group in SUMMARISED:
        own, ratios = [row for row in rows if row.case.group == group], _ratios(rows, group)
        if not ratios:
            continue
        mean = statistics.geometric_mean(ratios)
        count = str(len(own)) if len(own) == len(ratios) else f"{len(ratios)} of {len(own)}"
        target = verdict(mean, MEAN_TARGETS[group]) if group in MEAN_TARGETS else ""
        behind = str(sum(row.is_behind for row in own))
        lines.append(
            [HEADINGS[group], count, f"{mean:.2f}x", target, f"{min(ratios):.2f}x to {max(ratios):.2f}x", behind]
        )
    header = ["Against upstream", "Cases", "Geometric mean", "Target", "Range", f"Below {LEAST_RATIO}x"]
    return format_table(header, lines)


def _table(rows: Sequence[Row]) -> str:
    def time(microseconds: float | None) -> str:
        return f"{microseconds:,.1f}" if microseconds else ""

    def ratio(value: float | None) -> str:
        return f"{value:.2f}x" if value else ""

    columns = {
        "Case": [row.case.title for row in rows],
        "Tilewright, µs": [time(row.ours) or "failed" for row in rows],
        "TFLOP/s": [f"{row.case.flops / row.ours / 1e6:,.0f}" if row.case.flops and row.ours else "" for row in rows],
        "Upstream, µs": [time(row.upstream) for row in rows],
        "Against upstream": [ratio(row.against(row.upstream)) for row in rows],
        "Library, µs": [time(row.library) for row in rows],
        "Against the library": [ratio(row.against(row.library)) for row in rows],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    return format_table(list(columns), list(zip(*columns.values(), strict=True)))


def tables(rows: Sequence[Row]) -> str:
    parts = [_summary(rows)]
    for group, heading in HEADINGS.items():
        if own := [row for row in rows if row.case.group == group]:
            parts += [f"### {heading}", _table(own)]
    return "\n\n".join(parts)


def put_into(page: str, text: str) -> str:
    """Replaces what stands between the marks, or adds it with them at the page's end."""
    before, _, rest = page.partition(START_MARK)
    return f"{before}{START_MARK}\n{text}\n{END_MARK}{rest.partition(END_MARK)[2] or NEW_LINE}"


def chart(rows: Sequence[Row]) -> str:
    """An SVG of our speed against upstream's, with a bar for each case on a logarithmic axis."""
    left, width, line, low, high = 400, 420, 15, 0.7, 2.8

    def place(ratio: float) -> float:
        return round(left + width * math.log(min(max(ratio, low), high) / low) / math.log(high / low), 1)

    parts, top = [], 30
    for group in SUMMARISED:
        bars = [(ratio, row) for row in rows if row.case.group == group and (ratio := row.against(row.upstream))]
        if bars:
            top += 2 * line
            parts.append(f'<text x="8" y="{top - 5}" font-weight="bold">{html.escape(HEADINGS[group])}</text>')
        for ratio, row in sorted(bars, key=lambda bar: -bar[0]):
            start, end = sorted([place(1), place(ratio)])
            colour = "#c2410c" if ratio < 1 else "#1d4ed8"
            title = html.escape(row.case.title.replace("`", ""))
            parts.append(f'<text x="{left - 8}" y="{top + 10}" text-anchor="end">{title}</text>')
            parts.append(f'<rect x="{start}" y="{top + 1}" width="{end - start:.1f}" height="11" fill="{colour}"/>')
            parts.append(f'<text x="{end + 4}" y="{top + 10}">{ratio:.2f}x</text>')
            top += line
    axis = [
        f'<path d="M{place(ratio)} 42V{top}" stroke="{"#444" if ratio == 1 else "#ddd"}"/>'
        f'<text x="{place(ratio)}" y="36" text-anchor="middle">{ratio:g}x</text>'
        for ratio in (0.75, 1, 1.25, 1.5, 2, 2.5)
    ]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {left + width + 50} {top + 10}" '
        'font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="#fff"/>'
        f'<text x="{place(1)}" y="16" font-weight="bold">Speed against upstream, from the same source</text>'
    )
    return "\n".join([head, *axis, *parts, "</svg>\n"])
