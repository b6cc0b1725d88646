"""Reads the Markdown pages into fenced blocks, commands and prose. docs/contributing.md gives the conventions."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"((?:^<!-- .* -->\n)*)^```(\w*) ?(.*)\n((?:.*\n)*?)```$", re.M)
MARKS = ("not run", "first", "run with", "run on")


@dataclass
class Command:
    text: str
    exit_code: int
    shown: list[str] | None
    """The output that the page shows, or None in an `sh` block."""


@dataclass
class Block:
    line: int
    language: str
    file: str
    text: str
    marks: dict[str, str]

    def commands(self):
        lines = re.sub(r"\\\n\s*", "", self.text).splitlines()
        if self.language == "sh":
            return [_command(line, None) for line in lines if line.strip() and not line.startswith("#")]
        commands = []
        for line in lines if self.language == "console" else []:
            if line.startswith("$ "):
                commands.append(_command(line[2:], []))
            else:
                commands[-1].shown.append(line)
        return commands


def _command(line, shown):
    text, _, comment = line.partition(" # ")
    exits = re.search(r"exits with (\d+)", comment)
    return Command(text.strip(), int(exits[1]) if exits else 0, shown)


class Page:
    def __init__(self, path):
        self.path = path
        self.name = path.relative_to(ROOT).as_posix()
        text = path.read_text()
        self.prose = FENCE.sub("", text)
        self.blocks = [
            Block(
                text.count("\n", 0, match.end(1)) + 1,
                *match.group(2, 3, 4),
                dict(re.findall(rf"<!-- ({'|'.join(MARKS)}): (.+) -->", match[1])),
            )
            for match in FENCE.finditer(text)
        ]

    def links(self):
        return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", self.prose))

    def anchors(self):
        """As GitHub makes them from the headings."""
        headings = re.findall(r"^#+ (.+)", self.prose, re.M)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_shown(shown, printed):
    """Whether `printed` reads as `shown`, in which a line of `⋮` stands for any lines and `…` for any part of one."""
    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "⋮" else ".*".join(map(re.escape, line.rstrip().split("…"))) + r"\n"
        for line in "\n".join(shown).rstrip().splitlines()
    )
    return re.fullmatch(pattern, "".join(line.rstrip() + "\n" for line in printed.rstrip().splitlines())) is not None


PATTERNS = ("*.md", "docs/**/*.md", "[a-z]*/README.md", "editor-ext/media/**/*.md")
PAGES = [Page(path) for path in sorted({path for pattern in PATTERNS for path in ROOT.glob(pattern)})]
