"""Each code has a page in docs/rules, whose two kernels do what the page says."""

import re
from pathlib import Path

import pytest
from expectations import assert_as_marked, findings_of, marks_of

PAGES = sorted((Path(__file__).resolve().parents[2] / "docs/rules").glob("*.md"))
# These are not about a kernel that could be written down.
WITHOUT_KERNELS = {"internal-error"}


@pytest.mark.parametrize("page", [page for page in PAGES if page.stem not in WITHOUT_KERNELS], ids=lambda p: p.stem)
def test_a_page_shows_its_mistake_and_the_cure(within, page):
    (runs, failing), (_, repaired) = re.findall(r"^```python( run)?\n(.*?)^```", page.read_text(), re.M | re.S)
    assert {code for _, code, _ in marks_of(failing)} == {page.stem}
    assert marks_of(repaired) == []
    others = dict(re.findall(r"^```(?:toml|json) (\S+)\n(.*?)^```", page.read_text(), re.M | re.S))
    command = ["run", "--on", "sim", "--max-steps", "100000", "--out-dir", "out"] if runs else ["check"]
    if not runs:
        command.append("--no-ptxas")
    for text in (failing, repaired):
        result = within({**others, "kernel.py": text})(*command, "kernel.py", "--format", "json", expect=None)
        assert_as_marked(text, findings_of(result))
    assert result.code == 0
