"""Whatever happens to a cache costs only time."""

import random

import pytest

# A command that fills each cache, and gives the same answer with it as without.
USERS = {
    "cubins": "build kernel.py -o out -D M=8",
    "checks": "check kernel.py --no-ptxas --format json",
    "trials": "tune kernel.py --on sim --try rows=4 -D M=8",
}


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


DAMAGES = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "garbage": lambda data: random.Random(0).randbytes(len(data)),
    "flipped": lambda data: flipped(data, max(data.rfind(digit) for digit in b"123456789")),
    "newer": lambda data: data.replace(b"tilewright-cache 1 ", b"tilewright-cache 2 ", 1),
}


@pytest.fixture(params=USERS)
def cache(request, project, tmp_path, bin_dir):
    if request.param == "trials" and not (bin_dir / "tl-runner").exists():
        pytest.skip("tl-runner was not built")
    project.env["XDG_CACHE_HOME"] = str(tmp_path.resolve() / "cache")
    return tmp_path.resolve() / "cache/tilewright" / request.param


def test_a_damaged_entry_is_made_again(project, cache):
    project.run(USERS[cache.name])
    results, entries = project.files(), sorted(cache.glob("llvmcache-*"))
    assert entries
    for name, damage in DAMAGES.items():
        damaged = [damage(entry.read_bytes()) for entry in entries]
        for entry, data in zip(entries, damaged, strict=True):
            entry.write_bytes(data)
        project.run(USERS[cache.name])
        assert project.files() == results, name
        assert all(entry.read_bytes() != data for entry, data in zip(entries, damaged, strict=True)), name


def test_a_full_disk_leaves_no_entry_and_does_no_harm(project, cache, faults):
    spoiling = {"LD_PRELOAD": str(faults), "FAULT": "full", "FAULT_FOLDER": str(cache), "FAULT_AFTER": "0"}
    project.run(USERS[cache.name], **spoiling)
    assert not list(cache.glob("llvmcache-*"))
    results = project.files()
    project.run(USERS[cache.name])
    assert project.files() == results
