"""The commands of every page run, and print what the page shows. Those that cannot run here use flags that exist."""

import contextlib
import functools
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from unittest import mock

import pytest
from manual.pages import PAGES, ROOT, is_shown

import bench.__main__
from tests.gpu.conftest import fake_gpu  # noqa: F401

GIT = {f"GIT_{who}_{what}": "tests@localhost" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def runs(page):
    return any(block.commands() and "not run" not in block.marks for block in page.blocks)


def apply_diff(path, diff):
    lines = diff.splitlines(keepends=True)
    before, after = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    assert path.read_text().count(before) == 1, f"{path.name} does not hold this once:\n{before}"
    path.write_text(path.read_text().replace(before, after))


@pytest.fixture
def shell(bin_dir, tool_env, tmp_path):
    """Runs a command line in a folder that has only the examples and the programs, as in an activated environment."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/bin").symlink_to(bin_dir)
    env = {
        **{name: value for name, value in tool_env.items() if not name.startswith(("GIT_", "GITHUB_", "PYTEST_"))},
        **GIT,
        "GIT_CONFIG_GLOBAL": os.devnull,
        "PATH": os.pathsep.join([str(bin_dir), os.path.dirname(sys.executable), os.environ["PATH"]]),
        "PYTHONPATH": str(ROOT / "python"),
        "CUDA_VISIBLE_DEVICES": "",
        "CHECKOUT": str(ROOT),
    }

    def run(line, extra):
        if "-m tilewright" in line and not (ROOT / "python/tilewright/_native.abi3.so").exists():
            pytest.skip("the Python package is not built")
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        command = ["bash", "-eo", "pipefail", "-c", line]
        return subprocess.run(command, cwd=tmp_path, env=env | extra, encoding="utf-8", timeout=300, **streams)

    return run


@pytest.mark.parametrize("page", list(filter(runs, PAGES)), ids=lambda page: page.name)
def test_a_page_does_what_it_shows(page, shell, tmp_path, request):
    problems = []
    for block in page.blocks:
        if "not run" in block.marks:
            continue
        if "first" in block.marks:
            done = shell(block.marks["first"], {})
            assert done.returncode == 0, f"{page.name}:{block.line}: {block.marks['first']}\n{done.stdout}"
        if block.language == "diff":
            apply_diff(tmp_path / block.file, block.text)
        elif block.file:
            (tmp_path / block.file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / block.file).write_text(block.text)

        assert block.marks.get("run on") in (None, "the stand-in driver")
        env = request.getfixturevalue("fake_gpu")() if "run on" in block.marks else {}
        flags = block.marks.get("run with", "")
        for command in block.commands():
            line = f"{command.text} {flags}" if command.text.startswith("tl-analyze") else command.text
            done = shell(line, env)
            # What a GPU measured is not what its stand-ins give.
            is_compared = command.shown is not None and not flags and not env
            if done.returncode != command.exit_code or (is_compared and not is_shown(command.shown, done.stdout)):
                problems.append(f"{page.name}:{block.line}: exit {done.returncode} from\n$ {line}\n{done.stdout}")
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)


@pytest.fixture(scope="module")
def help_of(bin_dir):
    """What one of our programs prints for these words, which ask for its help."""
    programs = {
        "tl-analyze": [bin_dir / "tl-analyze"],
        "python -m tilewright": [sys.executable, "-m", "tilewright"],
        "./dev": [ROOT / "dev"],
    }

    @functools.cache
    def ask(program, *words):
        if program == "python -m bench":
            # In this process, since its imports are slow.
            text = io.StringIO()
            with mock.patch("sys.argv", ["bench", *words]), contextlib.redirect_stdout(text), pytest.raises(SystemExit):
                bench.__main__.main()
            return text.getvalue()
        env = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
        done = subprocess.run([*programs[program], *words], cwd=ROOT, env=env, capture_output=True, text=True)
        return done.stdout

    return ask


def mentions_of(page):
    """The command lines of a page that are not run: those of marked blocks, and those in its prose."""
    lines = [command.text for block in page.blocks if "not run" in block.marks for command in block.commands()]
    for line in lines + re.findall(r"`([^`]+)`", page.prose):
        line = re.sub(r"\S*python3? ", "python ", " ".join(line.split())).replace("./dev run ", "tl-analyze ")
        for match in re.finditer(r"(tl-analyze|python -m bench|python -m tilewright|\./dev) ([^&|\\]*)", line):
            yield match[1], shlex.split(match[2])


def unknown_words(help_of, program, words):
    overview = help_of(program, "--help")
    if program == "./dev":
        return [word for word in words[:1] if word.islower() and not re.search(rf"^  {word}\b", overview, re.M)]
    if program == "python -m tilewright":
        own = words[: next((at for at, word in enumerate(words) if not word.startswith("--")), len(words))]
        return [flag for flag in own if overview and flag not in overview]
    command = words[0]
    text = overview
    if re.fullmatch(r"[a-z][a-z-]*", command):
        if not re.search(rf"(^  |[:,]\s+){command}\b", overview, re.M):
            return [command]
        names_program = "--" in words
        text = help_of(program, command, "--help", *(["--", "program"] if names_program else []))
        words = words[: words.index("--")] if names_program else words
    elif command == "COMMAND":
        return []
    flags = [match[1] for word in words if (match := re.match(r"\[?(--?[A-Za-z][\w-]*)", word))]
    return [flag for flag in flags if not re.search(rf"(?<![\w-]){flag}(?![\w-])", text)]


@pytest.mark.parametrize("page", [page for page in PAGES if any(mentions_of(page))], ids=lambda page: page.name)
def test_commands_that_are_not_run_exist_with_their_flags(page, help_of):
    unknown = {
        f"{program} {' '.join(words)}": found
        for program, words in mentions_of(page)
        if (found := unknown_words(help_of, program, words))
    }
    assert unknown == {}


def test_every_command_and_flag_is_on_some_page(help_of):
    manual = "".join(page.path.read_text() for page in PAGES if page.name.startswith("docs/"))
    listing = help_of("tl-analyze", "--help").partition("Commands:")[2]
    commands = re.findall(r"^  ([a-z]+) ", listing, re.M)
    assert "check" in commands
    missing = [command for command in commands if f"`{command}" not in (ROOT / "docs/cli.md").read_text()]
    for command in commands:
        for names in re.findall(r"^  (-[\w,-]+)", help_of("tl-analyze", command, "--help"), re.M):
            if not any(re.search(rf"[ `]{name}(?![\w-])", manual) for name in names.split(",")):
                missing.append(f"{command} {names}")
    assert missing == []


def test_no_command_hides_in_another_kind_of_block():
    hidden = [
        f"{page.name}:{block.line}"
        for page in PAGES
        for block in page.blocks
        if block.language not in ("sh", "console") and re.search(r"^(\$ |tl-analyze [a-z])", block.text, re.M)
    ]
    assert hidden == []


def test_a_wrong_flag_or_output_is_noticed(help_of):
    assert unknown_words(help_of, "tl-analyze", ["check", ".", "--fix", "--fi"]) == ["--fi"]
    assert unknown_words(help_of, "tl-analyze", ["verify", "."]) == ["verify"]
    assert unknown_words(help_of, "./dev", ["deploy"]) == ["deploy"]
    assert is_shown(["a … d", "⋮", "z"], "a b c d\n1\n2\nz\n")
    assert not is_shown(["a … d", "z"], "a b c d\n1\nz\n")
    assert not is_shown(["a"], "a\nb\n")
