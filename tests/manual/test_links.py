"""Links lead somewhere, the index reaches every page, and the pages that the code names exist."""

import re
import subprocess

import pytest
from manual.pages import PAGES, ROOT

BY_PATH = {page.path: page for page in PAGES}


def targets_of(page):
    for link in page.links():
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = link.partition("#")
            yield link, (page.path.parent / path).resolve() if path else page.path, anchor


def test_every_link_has_its_file_and_heading():
    broken = [
        f"{page.name}: {link}"
        for page in PAGES
        for link, path, anchor in targets_of(page)
        if not path.exists() or (anchor and anchor not in BY_PATH[path].anchors())
    ]
    assert broken == []


def test_the_index_lists_every_page():
    indexes = [ROOT / "docs" / name for name in ("README.md", "diagnostics.md", "api/README.md")]
    listed = {path for index in indexes for _, path, _ in targets_of(BY_PATH[index])}
    pages = {path for path in BY_PATH if path.is_relative_to(ROOT / "docs")}
    assert pages - listed - {ROOT / "docs/README.md"} == set()


def test_the_pages_that_code_and_messages_name_exist():
    command = ["git", "grep", "-IhoE", r"\bdocs/[a-z/-]+\.(md|yml|png|svg)"]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if found.returncode > 1:
        pytest.skip("needs a git checkout")
    assert "docs/cli.md" in found.stdout
    assert {path for path in found.stdout.split() if not (ROOT / path).exists()} == set()
