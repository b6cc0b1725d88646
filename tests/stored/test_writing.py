"""A kill, a full disk or two writers at once never leave a broken file."""

import json
import os
import signal
import stat

import pytest

# Two commands that write different contents to the same files.
WRITERS = {
    "profile": [f"profile {name}.tlprofile -o saved.tlprofile" for name in ("gemm", "flash_attention")],
    "page": [f"profile {name}.tlprofile --html page.html" for name in ("gemm", "flash_attention")],
    "baseline": [f"check kernel.py --no-ptxas --update-baseline --target {name}" for name in ("sm_80", "sm_90a")],
    "winners": [f"tune kernel.py --on sim --try rows=4 -D M={rows}" for rows in (8, 16)],
    "bundle": [f"build kernel.py --bundle tilewright.bundle -D M={rows}" for rows in (8, 16)],
    "export": [f"build kernel.py -o out -D M={rows}" for rows in (8, 16)],
}
RECORD = "record -- PYTHON -m tilewright kernel.py {}"


def skip_unless_built(name, root, bin_dir):
    if name == "winners" and not (bin_dir / "tl-runner").exists():
        pytest.skip("tl-runner was not built")
    if name == "records" and not list((root / "python/tilewright").glob("_native*.so")):
        pytest.skip("the Python package was not built")


def spoiling(faults, fault, folder, after=0):
    return {"LD_PRELOAD": str(faults), "FAULT": fault, "FAULT_FOLDER": str(folder), "FAULT_AFTER": str(after)}


def whole_files(project):
    """Where a file system has no nameless files, a kill may leave one that is marked as partial."""
    return {name: data for name, data in project.files().items() if not name.endswith(".partial")}


@pytest.mark.parametrize("name", WRITERS)
def test_a_kill_or_a_full_disk_leaves_the_old_files(project, faults, name, root, bin_dir):
    skip_unless_built(name, root, bin_dir)
    first, second = WRITERS[name]
    project.run(first)
    before = project.files()
    # The export's first files are whole by then.
    after = 4 if name == "export" else 0
    code, said = project.run(second, None, **spoiling(faults, "full", project.folder, after))
    assert code in (2, 3)
    assert "No space left on device" in said
    assert project.files() == before
    project.run(second, -signal.SIGKILL, **spoiling(faults, "kill", project.folder, after))
    assert whole_files(project) == before
    project.run(second)
    assert whole_files(project) != before


@pytest.mark.parametrize("name", ["profile", "bundle", "export"])
def test_of_two_writers_one_wins_whole(project, name):
    """Baselines, winners and records are merged, which their own tests cover."""
    outcomes = []
    for command in WRITERS[name]:
        project.run(command)
        outcomes.append(project.files())
    for process in [project.start(command) for command in WRITERS[name] * 3]:
        said = process.communicate(timeout=300)[0]
        assert process.returncode == 0, said
    assert project.files() in outcomes


@pytest.mark.parametrize("fault", ["full", "kill"])
def test_records_outlast_it_too(project, faults, fault, root, bin_dir):
    skip_unless_built("records", root, bin_dir)

    def rows():
        return [
            each["calls"][0]["arguments"]["M"]
            for each in json.loads(project.run("records --format json")[1])["records"]
        ]

    project.run(RECORD.format(8))
    code, said = project.run(RECORD.format(16), None, **spoiling(faults, fault, project.folder))
    assert code == -signal.SIGKILL if fault == "kill" else "No space left on device" in said
    assert rows() == [8]
    project.run(RECORD.format(24))
    assert rows() == [8, 24]


def test_a_link_and_a_files_permissions_stay(project):
    real = project.folder / "real.sarif"
    real.touch(mode=0o600)
    (project.folder / "link.sarif").symlink_to(real.name)
    project.run("check kernel.py --no-ptxas --sarif link.sarif")
    assert (project.folder / "link.sarif").is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    assert json.loads(real.read_text())["version"] == "2.1.0"


def test_a_pipe_is_written_to_and_not_replaced(project):
    os.mkfifo(project.folder / "pipe")
    reader = os.open(project.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    project.run("layout kernel.py tile --format svg -o pipe -D M=8 -D N=8")
    assert b"<svg" in os.read(reader, 1000)
    os.close(reader)
