"""The generated parts of the manual are what docs/generate.py makes of this build."""

from docs import generate


def test_the_references_are_current(bin_dir):
    for path, text in generate.pages(bin_dir / "tl-analyze").items():
        assert path.read_text() == text, f"{path.name} is out of date; run python3 docs/generate.py"
