"""Against a baseline, what is new or worse fails and what is old does not."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from samples import MISSPELT, SCALE, WITHOUT_VALUES

CHECK = ["check", ".", "--no-ptxas"]
SAMPLE = (Path(__file__).parent / "baseline-1.json").read_text()
UNUSED = SCALE.replace("            T.copy", "            spare = T.alloc_shared((8,), dtype)\n            T.copy")
FITS = """\
import tilelang
import tilelang.language as T


@tilelang.jit
def normalise(width=8):
    @T.prim_func
    def main(X: T.Tensor((width, 1024), "float32")):
        with T.Kernel(1, threads=1024):
            column = T.get_thread_binding()
            held = T.alloc_local((width,), "float32")
            total = T.alloc_var("float32", init=0)
            for i in T.unroll(width):
                held[i] = X[i, column]
                X[i, column] = 0
                total += held[i]
            T.sync_threads()
            for i in T.unroll(width):
                X[i, 1023 - column] = held[i] / total

    return main
"""
SPILLS = FITS.replace("width=8", "width=96")


def stored(project):
    return json.loads((project.folder / "tilewright-baseline.json").read_text())["files"]


def test_old_findings_and_skips_pass_wherever_they_move(project):
    run = project({"a.py": MISSPELT, "b.py": WITHOUT_VALUES})
    assert "wrote tilewright-baseline.json" in run(*CHECK, "--update-baseline").err
    project({"a.py": "# more\n\n" + MISSPELT.replace("tile[i, j] * gian", "gian * tile[i, j]")})
    assert run(*CHECK).out.endswith("0 errors, 0 warnings; 2 old findings in tilewright-baseline.json\n")
    assert {
        each["baseline"] for file in run(*CHECK, "--format", "json").json()["files"] for each in file["diagnostics"]
    } == {"old"}
    run(*CHECK, "--no-baseline", expect=1)


def test_a_new_warning_or_skip_fails(project):
    run = project({"a.py": UNUSED})
    run(*CHECK, "--update-baseline")
    project(
        {
            "a.py": UNUSED.replace(
                "            T.copy", "            extra = T.alloc_shared((8,), dtype)\n            T.copy"
            )
        }
    )
    out = run(*CHECK, expect=1).out
    assert "`extra`" in out
    assert "`spare`" not in out
    project({"a.py": SCALE, "b.py": WITHOUT_VALUES})
    assert "1 of the baseline's findings did not come up" in run(*CHECK, expect=3).out


def test_lost_occupancy_fails_with_both_values(project):
    run = project({"a.py": SCALE.replace("N=128", "N=2048")})
    run(*CHECK, "--update-baseline")
    project({"a.py": SCALE.replace("N=128", "N=4096")})
    out = run(*CHECK, expect=1).out
    assert "error[regression] on sm_90a an SM holds 1 block of this launch, and " in out
    assert "Shared memory went from 64" in out
    run(*CHECK, "-D", "gain=2")
    run(*CHECK, "--update-baseline")
    run(*CHECK)


def test_new_spills_fail_and_cannot_pass_unseen(project, tmp_path):
    run = project({"a.py": FITS})
    run("check", ".", "--update-baseline")
    project({"a.py": SPILLS})
    assert "bytes a thread, and 0 in the baseline" in run("check", ".", expect=1).out
    project({"a.py": FITS})
    no_nvrtc = {"TILEWRIGHT_CUDA_DIR": str(tmp_path)}
    assert "without ptxas" in run("check", ".", env=no_nvrtc, expect=3).err
    assert "left as it was" in run("check", ".", "--update-baseline", env=no_nvrtc, expect=3).err


def test_an_update_keeps_the_files_that_it_did_not_check(project):
    run = project({"pyproject.toml": "", **{f"src/k{n}.py": MISSPELT for n in range(6)}})
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(
                lambda n: run("check", f"k{n}.py", "--no-ptxas", "--update-baseline", cwd=project.folder / "src"),
                range(6),
            )
        )
    assert list(stored(project)) == [f"src/k{n}.py" for n in range(6)]
    before = (project.folder / "tilewright-baseline.json").read_bytes()
    run(*CHECK, "--update-baseline")
    assert (project.folder / "tilewright-baseline.json").read_bytes() == before
    (project.folder / "src/k0.py").unlink()
    run("check", "src/k1.py", "--no-ptxas", "--update-baseline")
    assert len(stored(project)) == 5


def test_a_stored_baseline_of_version_1_is_read(project):
    run = project(
        {
            "pyproject.toml": '[tool.tilewright]\nbaseline = "ci/accepted.json"',
            "ci/accepted.json": "\ufeff" + SAMPLE,
            "a.py": MISSPELT,
            "b.py": SCALE,
        }
    )
    assert "1 old finding in ci/accepted.json" in run(*CHECK).out
    project({"b.py": SCALE.replace("N=128", "N=4096")})
    assert "error[regression]" in run(*CHECK, expect=1).out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SAMPLE.replace('"version": 1', '"version": 2'), "has version 2 of the format"),
        (SAMPLE[:200], "is not a baseline"),
        (SAMPLE.replace('"findings"', '"others"'), "is not a baseline"),
        ("[" * 100_000, "nests more than"),
    ],
    ids=["newer", "cut", "changed", "deep"],
)
def test_a_baseline_that_cannot_be_read_is_named_and_kept(project, text, message):
    run = project({"tilewright-baseline.json": text, "a.py": SCALE})
    assert message in run(*CHECK, expect=2).err
    run(*CHECK, "--update-baseline", expect=2)
    assert (project.folder / "tilewright-baseline.json").read_text() == text


def test_mistakes_of_usage_are_named(project):
    run = project({"a.py": SCALE})
    assert "--update-baseline makes it" in run(*CHECK, "--baseline", "none.json", expect=2).err
    assert "cannot go with" in run(*CHECK, "--update-baseline", "-D", "M=8", expect=2).err
