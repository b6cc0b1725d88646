"""Each folder includes only what ARCHITECTURE.md lets it use, and heavy libraries stay where they belong."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# A folder may also use whatever these may.
USES = {
    "support": [],
    "syntax": ["support"],
    "python": ["syntax"],
    "layout": ["support"],
    "launch": ["support"],
    "export": ["launch"],
    "ir": ["layout", "launch"],
    "language": ["python", "ir"],
    "facts": ["ir"],
    "passes": ["facts"],
    "cuda": ["ir"],
    "analysis": ["language", "passes", "cuda"],
    "profiler": ["analysis"],
    "lsp": ["profiler"],
    "cli": ["profiler", "export"],
}
FREE_OF_MLIR = ["support", "syntax", "python", "layout", "launch", "export", "profiler", "lsp", "cli"]
CONFINED = {
    "CLI/": "cli/CommandLine.cpp",
    "boost/asio": "lsp/EventLoop.cpp",
    "clang/": "analysis/clang/Parse.cpp",
    "cuda.h": ("profiler/runner/", "compiler/export/runtime/"),
    "cupti": ("profiler/runner/", "profiler/timer/"),
    "tree_sitter/": "compiler/syntax/",
}


def path_of(name):
    """Where a folder, or a header as it is included, lies."""
    return ROOT / "compiler" / name if (ROOT / "compiler" / name).exists() else ROOT / name


def sources_of(folder):
    sources = sorted(path for path in path_of(folder).rglob("*") if path.suffix in (".h", ".cpp"))
    assert sources, f"{folder} has no sources"
    return sources


def includes_of(path):
    return re.findall(r'^#include ["<](.+?)[">]', path.read_text(), re.MULTILINE)


def reachable_includes(path):
    found, pending = set(), [path]
    while pending:
        new = set(includes_of(pending.pop())) - found
        found |= new
        pending += [path_of(header) for header in new if path_of(header).is_file()]
    return found


def allowed_for(folder):
    return {folder}.union(*map(allowed_for, USES[folder]))


@pytest.mark.parametrize("folder", USES)
def test_a_folder_includes_only_what_it_may_use(folder):
    forbidden = set(USES) - allowed_for(folder) | {"..", "compiler", "tests"}
    # tl-opt lives with the passes, but is a program of its own that also prints CUDA.
    crossings = [
        f"{source.relative_to(ROOT)} includes {header}"
        for source in sources_of(folder)
        for header in includes_of(source)
        if header.split("/")[0] in forbidden and source.name != "OptMain.cpp"
    ]
    assert crossings == []


@pytest.mark.parametrize("folder", FREE_OF_MLIR)
def test_mlir_is_not_reached_even_through_other_headers(folder):
    reaching = [
        source.relative_to(ROOT)
        for source in sources_of(folder)
        if any(header.startswith("mlir/") for header in reachable_includes(source))
    ]
    assert reaching == []


@pytest.mark.parametrize(("library", "home"), CONFINED.items())
def test_a_library_is_included_in_one_place(library, home):
    users = [
        str(source.relative_to(ROOT))
        for folder in USES
        for source in sources_of(folder)
        if any(header.startswith(library) for header in includes_of(source))
    ]
    assert users
    assert [user for user in users if not user.startswith(home)] == []


def test_editor_features_know_nothing_of_the_protocol():
    for source in [*sources_of("lsp/features"), ROOT / "lsp/Scheduler.cpp"]:
        assert not reachable_includes(source) & {"lsp/JsonRpc.h", "lsp/Protocol.h"}, source


def test_the_python_modules_reach_no_mlir_and_the_launcher_no_compiler():
    for folder in ("launcher", "native"):
        reached = set().union(*map(reachable_includes, (ROOT / "python" / folder).glob("*.cpp")))
        tops = {header.split("/")[0] for header in reached}
        assert "mlir" not in tops
        assert folder == "native" or tops & set(USES) == {"launch", "support", "python"}
