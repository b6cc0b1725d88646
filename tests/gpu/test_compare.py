"""`tl-analyze compare` on the simulator and the stand-in driver. test_upstream.py has `--against upstream`."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest

KERNEL = """import tilelang
import tilelang.language as T
from sizes import WIDTH

# <typecheck> M=8


@tilelang.jit
def double(A, rows=2, factor=2.0, dtype=T.float32, out=T.float32):
    M = T.const("M")
    A: T.Tensor((M, 64), dtype)
    B = T.empty((M, 64), out)
    with T.Kernel(T.ceildiv(M, rows), threads=WIDTH) as block:
        tile = T.alloc_shared((rows, 64), dtype)
        T.copy(A[block * rows, 0], tile)
        for i, j in T.Parallel(rows, 64):
            B[block * rows + i, j] = tile[i, j] * factor
    return B
"""
STORE = "B[block * rows + i, j] = tile[i, j] * factor"
IN_PLACE = (
    KERNEL.replace("double(A, ", "double(A, B, ")
    .replace("B = T.empty((M, 64), out)", "B: T.Tensor((M, 64), out)")
    .replace("    return B\n", "")
)


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "k.py").write_text(KERNEL)
    (folder / "sizes.py").write_text("WIDTH = 64\n")
    return folder


@pytest.fixture
def git(project):
    if not shutil.which("git"):
        pytest.skip("needs git")

    def run(*words):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.run(
            [*command, *words], cwd=project, check=True, capture_output=True, text=True
        ).stdout.strip()

    run("init")
    run("add", ".")
    run("commit", "-m", "First")
    return run


@pytest.fixture
def compare(analyze, project):
    def run(*flags, file="k.py", on="sim", **options):
        options.setdefault("cwd", project)
        return analyze("compare", file, "--on", on, "--format", "json", *flags, **options).json()["compare"]

    return run


@pytest.fixture
def versus(compare, project):
    """Holds two texts against each other."""

    def run(subject, baseline, *flags, **options):
        (project / "k.py").write_text(subject)
        (project / "other.py").write_text(baseline)
        return compare("--against", "other.py", *flags, **options)

    return run


def figure(result, name):
    row = next(row for row in result["figures"] if row["name"] == name)
    return row["subject"], row["baseline"]


def test_other_values_are_checked_and_counted_in_steps(compare):
    result = compare("--with", "rows=4")
    assert result["agreement"]["outcome"] == "identical"
    assert (figure(result, "blocks"), figure(result, "shared")) == (("4", "2"), ("512 B", "1 KiB"))
    own, other = (result[side]["time"]["medianNanoseconds"] for side in ("subject", "baseline"))
    assert result["margin"]["isSimulated"]
    assert result["margin"]["speedup"] == pytest.approx(other / own)
    assert "steps on the simulator, which says nothing of time" in result["summary"]


def test_the_text_marks_only_what_differs(analyze, project):
    out = analyze("compare", "k.py", "--on", "sim", "--with", "rows=4", cwd=project).out
    marked = [line.split()[1] for line in out.splitlines() if line.startswith("* ")]
    assert {"rows", "blocks", "shared"} <= set(marked)
    assert "threads" not in marked
    assert "tile = T.alloc_shared((rows, 64), dtype)" in out
    assert "µs" not in out
    assert "faster" not in out


def test_results_that_differ_are_not_timed(versus):
    result = versus(KERNEL.replace("* factor", "* factor + T.if_then_else(j == 5, block, 0)"), KERNEL, expect=1)
    [tensor] = result["agreement"]["tensors"]
    assert (tensor["mismatches"], tensor["elements"]) == (6, 512)
    assert (tensor["first"]["index"], tensor["worst"]["index"][1], tensor["worst"]["error"]) == ([2, 5], 5, "3")
    assert result["margin"] is result["subject"]["time"] is None


@pytest.mark.parametrize(
    ("flags", "outcome"),
    [
        (["--with", "factor=2.00001"], "close"),
        (["--with", "factor=2.00001", "--rtol", "0"], "different"),
        (["--with", "factor=2.004"], "different"),
        (["--with", "factor=2.004", "--rtol", "0.01"], "close"),
        (["--with", "factor=2.004", "--atol", "0.1"], "close"),
        (["--with", "factor=2.004", "-D", "out=float16"], "close"),
        (["--with", "out=bfloat16"], "close"),
        (["--with", "factor=2.5", "-D", "out=float8_e5m2", "--rtol", "0.01"], "different"),
        (["--with", "factor=2.1", "-D", "out=int32"], "different"),
    ],
)
def test_the_tolerance_follows_the_dtypes_and_the_flags(compare, flags, outcome):
    assert compare(*flags, expect=int(outcome == "different"))["agreement"]["outcome"] == outcome


def test_elements_that_one_side_or_neither_wrote_are_counted(versus):
    def only(width):
        return KERNEL.replace("T.Parallel(rows, 64)", f"T.Parallel(rows, {width})")

    [tensor] = versus(only(32), only(48), expect=1)["agreement"]["tensors"]
    assert (tensor["mismatches"], tensor["nans"], tensor["unwritten"], tensor["worst"]) == (128, 128, 128, None)
    assert versus(only(32), only(32))["agreement"]["tensors"][0]["unwritten"] == 256


def test_results_that_are_all_nan_prove_nothing(compare, project):
    np.save(project / "a.npy", np.full((8, 64), np.nan, np.float32))
    result = compare("--with", "rows=4", "--in", "a.npy", expect=3)
    assert (result["agreement"]["outcome"], result["margin"]) == ("unchecked", None)


def test_written_inputs_are_results_and_may_be_ignored(versus):
    clobbering = IN_PLACE.replace(STORE, f"{STORE}\n            A[block * rows + i, j] = 0")
    assert versus(clobbering, IN_PLACE, expect=1)["gaps"][0]["why"].startswith("A differs in 512 of 512")
    agreement = versus(clobbering, IN_PLACE, "--ignore", "A")["agreement"]
    assert (agreement["skipped"], [each["name"] for each in agreement["tensors"]]) == (["A"], ["B"])


def test_kernels_that_take_different_tensors_are_not_run(compare):
    result = compare("--with", "M=16", expect=3)
    assert "'A' is (8, 64) float32 in one kernel and (16, 64) float32 in the other" in result["gaps"][0]["why"]
    assert figure(result, "blocks") == ("4", "8")


def test_a_revision_has_its_own_imports_and_the_repository_is_left_alone(compare, git, project):
    (project / "sizes.py").write_text("WIDTH = 128\n")
    (project / "k.py").write_text("# A new first line.\n" + KERNEL.replace("rows=2", "rows=4").replace("M=8", "M=12"))

    def snapshot():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in project.rglob("*")}

    before = snapshot()
    result = compare()
    assert snapshot() == before
    assert result["baseline"]["label"] == f"HEAD ({git('rev-parse', 'HEAD')[:7]})"
    assert (figure(result, "threads"), figure(result, "blocks")) == (("128", "64"), ("3", "6"))
    assert [diff["path"] for diff in result["diffs"]] == ["k.py", "sizes.py"]
    assert "-WIDTH = 64\n+WIDTH = 128\n" in result["diffs"][1]["text"]
    buffer = next(choice for choice in result["choices"] if choice["kind"] == "buffer")
    assert (buffer["subject"]["line"]["line"], buffer["baseline"]["line"]["line"], buffer["differs"]) == (15, 14, True)


def test_a_revision_is_found_from_anywhere_and_through_links(compare, git, project, tmp_path):
    (project / "sizes.py").rename(project / "größen 大小.py")
    (project / "sizes.py").symlink_to("größen 大小.py")
    git("add", ".")
    git("commit", "-m", "Second")
    git("tag", "upstream")
    (project / "größen 大小.py").write_text("WIDTH = 32\n")
    (tmp_path / "link").symlink_to(project)
    for revision in ("git:upstream", ":/Second"):
        assert figure(compare("--against", revision, file="link/k.py", cwd=tmp_path), "threads") == ("32", "64")


def test_moved_lines_and_other_line_breaks_are_no_difference(compare, git, project):
    (project / "k.py").write_bytes(b"\xef\xbb\xbf" + KERNEL.replace("\n", "\r\n").encode())
    assert compare()["diffs"] == []
    (project / "k.py").write_text("\n\n" + re.sub(r"\btile\b", "staged", KERNEL))
    result = compare()
    assert result["choices"]
    assert not any(each["differs"] for each in result["choices"] + result["figures"])


def test_a_value_or_kernel_that_is_new_does_not_trouble_the_revision(compare, git, project):
    other = KERNEL[KERNEL.index("@tilelang") :].replace("double", "second")
    (project / "k.py").write_text(KERNEL.replace("rows=2", "fresh=0, rows=2") + "\n\n" + other)
    assert compare("--kernel", "double", "-D", "fresh=1")["agreement"]["outcome"] == "identical"
    assert compare("--kernel", "double", "--with-kernel", "second")["baseline"]["label"] == "second"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--against", "nowhere"], "'nowhere' is neither a file nor a commit"),
        (["--against=--output=x"], "is neither a file nor a commit"),
        (["--against", "missing.py"], "cannot read 'missing.py'"),
        (["--with", "rows"], "--with takes NAME=VALUE"),
        (["--with", "columns=2"], "no value named 'columns'"),
        (["--with-schedule", "speed=9"], "--with-schedule"),
        (["--against", "upstream", "--with-schedule", "stages=2"], "upstream does not have"),
        (["--with-kernel", "triple"], "no kernel is named 'triple'"),
        (["--rtol", "-1"], "--rtol takes a number"),
        (["--rounds", "5"], "at least 6"),
        (["--ignore", "Z"], "no tensor named 'Z'"),
    ],
)
def test_bad_usage_is_named(analyze, git, project, flags, words):
    assert words in analyze("compare", "k.py", "--on", "sim", *flags, cwd=project, expect=2).err


def test_a_file_with_no_past_or_a_broken_one_says_so(analyze, git, project, tmp_path):
    (project / "new.py").write_text(KERNEL)
    assert "new.py is not in HEAD" in analyze("compare", "new.py", cwd=project, expect=2).err
    (project / "k.py").write_text(KERNEL.replace("* factor", "* misspelt"))
    git("commit", "-am", "Break it")
    (project / "k.py").write_text(KERNEL)
    err = analyze("compare", "k.py", cwd=project, expect=1).err
    assert "* misspelt" in err
    assert "does not compile" in err
    shutil.rmtree(project / ".git")
    env = {"GIT_CEILING_DIRECTORIES": str(tmp_path)}
    assert "--against also takes" in analyze("compare", "k.py", cwd=project, env=env, expect=2).err


def test_a_schedule_shows_in_the_choices_and_in_the_code(analyze):
    words = ["examples/gemm.py", "-D", "M=128", "-D", "N=256", "-D", "K=256", "--with-schedule", "stages=2"]
    result = analyze("compare", *words, "--on", "sim", "--diff", "cuda", "--format", "json").json()["compare"]
    loop = next(choice for choice in result["choices"] if choice["kind"] == "loop")
    assert (loop["subject"]["summary"][:8], loop["baseline"]["summary"][:8]) == ("3 stages", "2 stages")
    assert not next(choice for choice in result["choices"] if choice["kind"] == "gemm")["differs"]
    assert [diff["kind"] for diff in result["diffs"]] == ["cuda"]


def test_a_finding_that_both_sides_have_is_told_once(analyze):
    words = ["examples/gemm.py", "-D", "M=64", "-D", "N=64", "-D", "K=32", "-D", "dtype=float32", "-D", "tile_k=32"]
    done = analyze("compare", *words, "-D", "tile_m=64", "-D", "tile_n=64", "--with", "stages=2", "--on", "sim")
    assert done.err.count("[reduced-precision]") == 1


def test_with_no_gpu_the_static_half_is_shown(compare, fake_gpu):
    result = compare("--with", "rows=4", on="gpu", env=fake_gpu("no-device"), expect=3)
    assert figure(result, "shared") == ("512 B", "1 KiB")
    assert result["device"] is result["agreement"] is result["margin"] is None
    assert result["gaps"][0]["what"] == "run"


def test_with_no_nvrtc_registers_are_marked_as_estimates(compare, no_nvrtc):
    assert "estimated" in figure(compare("--with", "rows=4", env=no_nvrtc), "registers")[0]


def test_a_fault_names_its_side(versus, fake_gpu):
    result = versus(IN_PLACE, IN_PLACE, on="gpu", env=fake_gpu("fault"), expect=1)
    assert "failed on the GPU" in result["subject"]["failure"]
    assert (result["baseline"]["failure"], result["margin"]) == ("", None)


def test_a_hang_is_traced_to_its_line_in_the_side_that_has_it(versus):
    wait = "T.mbarrier_wait_parity(ready, 0)"
    hanging = KERNEL.replace(
        "        T.copy(A", f"        ready = T.alloc_barrier(1)\n        {wait}\n        T.copy(A"
    )
    result = versus(KERNEL, hanging, expect=1)
    line = [each.strip() for each in hanging.splitlines()].index(wait) + 1
    assert result["subject"]["guard"] is None
    assert result["baseline"]["guard"]["standings"][0]["line"] == {"path": "other.py", "line": line}
    assert result["summary"].endswith("the run of other.py failed")


@pytest.fixture
def race(analyze, project, fake_gpu):
    """The stand-in's invented times go to the turns in the order of the runs, in which the sides swap every round."""

    def run(subject, baseline):
        rounds = [
            pair if index % 2 == 0 else pair[::-1] for index, pair in enumerate(zip(subject, baseline, strict=True))
        ]
        # Each side's code is loaded once before that, to check its results.
        times = " ".join(str(time) for pair in [(1, 1), *rounds] for time in pair)
        (project / "k.py").write_text(IN_PLACE)
        words = ["k.py", "--with", "rows=4", "--rounds", len(subject), "--format", "json", "--progress"]
        done = analyze("compare", *words, cwd=project, env=fake_gpu() | {"FAKE_GPU_NANOSECONDS": times})
        steps = [json.loads(line)["progress"] for line in done.err.splitlines() if line.startswith("{")]
        assert [step["done"] for step in steps if step["message"] == "Timing"] == list(range(2 * len(subject)))
        result = done.json()["compare"]
        assert result["subject"]["time"]["turnNanoseconds"] == subject
        return result["summary"].partition(": ")[2]

    return run


def test_the_interval_leaves_out_two_rounds_at_each_end_of_twelve(race):
    slower = [5000, 10100, *range(11000, 11800, 100), 13000, 90000]
    assert race([10000] * 12, slower) == "13.5% faster (interval 10.0% to 17.0%)"
    assert race([12000] * 6, [10000] * 6) == "20.0% slower (interval 20.0% to 20.0%)"


def test_drift_that_both_sides_share_does_not_hide_a_difference(race):
    drifting = [10000 * step for step in range(1, 7)]
    assert race(drifting, [time * 102 // 100 for time in drifting]) == "2.0% faster (interval 2.0% to 2.0%)"


def test_a_difference_that_is_unsteady_or_tiny_is_noise(race):
    assert race([10000] * 6, [11000] * 5 + [9901]) == "within noise (1.0% slower to 10.0% faster)"
    assert race([10000] * 6, [10030] * 6).startswith("within noise")


def test_on_a_gpu_a_kernel_is_close_to_itself_and_beats_small_tiles(analyze, hopper):
    def margin(*flags):
        return analyze("compare", "examples/gemm.py", *flags, "--format", "json").json()["compare"]["margin"]

    assert margin("--with", "stages=3")["speedup"] == pytest.approx(1, abs=0.1)
    assert margin("--schedule", "resize=0", "--with", "tile_m=64", "tile_n=32", "threads=128")["outcome"] == "faster"
