"""A project in an empty folder, whose programs run on our package and the simulator."""

import json
import sys
import textwrap

import pytest


class Project:
    def __init__(self, folder, analyze, root):
        self.folder = folder
        self._analyze = analyze
        self.env = {"PYTHONPATH": str(root / "python"), "CUDA_VISIBLE_DEVICES": "", "PYTHONDONTWRITEBYTECODE": "1"}
        self.records_path = folder / ".tilewright/records.jsonl"

    def write(self, name, *texts):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text("\n".join(map(textwrap.dedent, texts)), encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def __call__(self, *args, env=None, **options):
        return self._analyze(*args, **{"cwd": self.folder, **options}, env={**self.env, **(env or {})})

    def record(self, *words, flags=(), **options):
        return self("record", *flags, "--", sys.executable, "-m", "tilewright", *words, **options)

    def records(self):
        return [json.loads(line) for line in self.records_path.read_text().splitlines()[1:]]

    def check(self, *args, **options):
        """The only file of the report."""
        [file] = self("check", *args, "--no-ptxas", "--format", "json", **options).json()["files"]
        return file

    def values(self, *args, **options):
        """Of the only kernel: each value, and where it came from."""
        [kernel] = self.check(*args, **options)["kernels"]
        return {name: (value, kernel["valueSources"][name]["source"]) for name, value in kernel["values"].items()}


@pytest.fixture
def bare_project(tmp_path, analyze, root):
    (tmp_path / "project").mkdir()
    return Project(tmp_path / "project", analyze, root)


@pytest.fixture
def project(bare_project, root):
    if not list((root / "python/tilewright").glob("_native*.so")):
        pytest.skip("the Python package was not built")
    return bare_project
