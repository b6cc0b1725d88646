"""Writes what the manual takes from the compiler: names.md, and the rows of the tables in diagnostics.md."""

import argparse
import json
import re
import subprocess
import textwrap
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parent

NAMES_HEAD = """\
<!-- Written by generate.py from `tl-analyze explain names`. -->
# Every name, and whether it is supported

The parameter lists are those that the compiler accepts. Each heading leads to what the names mean, which
`tl-analyze explain T.copy` prints too. A kernel that needs a name of `T` that is not supported is skipped as
[`unsupported`](rules/unsupported.md). [The language](language.md) has the limits on those that are.
"""


def _explain(program: Path, topic: str) -> Any:
    return json.loads(subprocess.check_output([program, "explain", topic, "--format", "json"]))


def _diagnostics(rules: list[dict[str, str]]) -> str:
    """Which table holds a code is the page's choice, so a new code needs a row that starts with it."""
    rows = {
        rule["code"]: "| [`{code}`](rules/{code}.md) | {severity} | {summary} |".format_map(rule).replace("<", r"\<")
        for rule in rules
    }
    row = re.compile(r"^\| \[?`([a-z-]+)`.*", re.MULTILINE)
    text = (DOCS / "diagnostics.md").read_text()
    if wrong := sorted(rows.keys() ^ set(row.findall(text))):
        raise SystemExit(f"diagnostics.md needs a row for each code and no other: {', '.join(wrong)}")
    return row.sub(lambda match: rows[match[1]], text)


def _paragraph(label: str, names: list[dict[str, Any]]) -> list[str]:
    listed = ", ".join(f"`{each['name']}`" for each in names)
    return [textwrap.fill(f"{label}: {listed}.", 120, break_on_hyphens=False)] if names else []


def _names(names: list[dict[str, Any]]) -> str:
    parts = [NAMES_HEAD.rstrip()]
    for title, stem in re.findall(r"\[([^]]+)\]\(([a-z-]+)\.md\)", (DOCS / "api/README.md").read_text()):
        # That page itself says which are followed.
        if stem == "pass-configs":
            continue
        own = [each for each in names if each["topic"] == stem]
        calls = [each["signature"] for each in own if each["supported"] and each["signature"]]
        values = [each for each in own if each["supported"] and not each["signature"]]
        others = [each for each in own if not each["supported"]]
        parts.append(f"## [{title}](api/{stem}.md)")
        if calls:
            parts.append("\n".join(["```text", *calls, "```"]))
        parts += _paragraph("Values and types", values)
        parts += _paragraph("**Not supported**", [each for each in others if each["name"].startswith("T.")])
        parts += _paragraph(
            "Only a running program has these ([if the package does](python.md#what-is-there)), so `tl-analyze` skips "
            "a kernel that needs their value",
            [each for each in others if not each["name"].startswith("T.")],
        )
    return "\n\n".join(parts) + "\n"


def pages(program: Path) -> dict[Path, str]:
    return {
        DOCS / "diagnostics.md": _diagnostics(_explain(program, "all")["rules"]),
        DOCS / "names.md": _names(_explain(program, "names")["names"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tl-analyze", type=Path, default=DOCS.parent / "build/bin/tl-analyze", metavar="PATH")
    for path, text in pages(parser.parse_args().tl_analyze).items():
        path.write_text(text)


if __name__ == "__main__":
    main()
