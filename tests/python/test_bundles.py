"""A library is recorded, bundled, moved, and then run on the stand-in driver where there is no NVRTC."""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers import edit
from python.programs import ROOT, environment, run, write
from python.test_launcher import PRELUDE, fake  # noqa: F401
from tilewright import BundleError, launching
from tilewright.bundles import Bundle

HEADER = "__device__ inline float bump(float x) { return x + 1.0f; }\n"
KERNELS = """
    import os
    import tilelang
    import tilelang.language as T
    from .settings import GAIN

    @tilelang.jit(out_idx=-1, pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
    def scale(size):
        gain = GAIN * int(os.environ.get("BOOST", 1))

        @T.prim_func
        def main(x: T.Tensor((size,), "float32"), y: T.Tensor((size,), "float32")):
            with T.Kernel(T.ceildiv(size, 32), threads=32) as block:
                for i in T.Parallel(32):
                    y[block * 32 + i] = x[block * 32 + i] * gain
        return main

    @tilelang.autotune(configs=[{"threads": 32, "passes": 9}, {"threads": 64, "passes": 1}])
    @tilelang.jit
    def negate(x, threads=0, passes=0):
        rows, columns = T.dynamic("rows"), T.const("columns")
        x: T.Tensor((rows, columns), T.float32)
        y = T.empty((rows, columns), T.float32)
        with T.Kernel(rows, threads=threads) as row:
            for _ in T.serial(passes):
                for j in T.Parallel(columns):
                    y[row, j] = -x[row, j]
        return y
"""
FOREIGN = """
    import os
    import tilelang
    import tilelang.language as T

    @tilelang.jit(out_idx=-1, compile_flags=["-I" + os.path.join(os.path.dirname(__file__), "include")])
    def bumped():
        @T.prim_func
        def main(x: T.Tensor((32,), "float32"), y: T.Tensor((32,), "float32")):
            with T.Kernel(1, threads=32, prelude='#include "bump.cuh"'):
                for i in T.Parallel(32):
                    y[i] = T.call_extern("float32", "bump", x[i])
        return main
"""
RECORDED = """
    import numpy as np
    from library.ops.kernels import negate, scale
    print(scale(70)(np.ones(70, np.float32))[0], negate(np.ones((3, 64), np.float32))[0, 0])
"""
CASES = '[[tool.tilewright.cases]]\nkernel = "scale"\nvalues = { size = 8 }\n'
BUILD = ("build", "library", "--targets", "sm_90a,sm_80", "--missing", "error", "--bundle")


@pytest.fixture(scope="module")
def built(analyze, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    files = {"__init__.py": "", "ops/__init__.py": "", "ops/settings.py": "GAIN = 3", "ops/kernels.py": KERNELS}
    for name, text in {**files, "foreign.py": FOREIGN, "include/bump.cuh": HEADER}.items():
        write(folder / "library", name, text)
    write(folder, "pyproject.toml", CASES)
    write(folder, "recorded.py", RECORDED)
    analyze("record", "--", sys.executable, "-m", "tilewright", "recorded.py", cwd=folder, env=environment(folder))
    (folder / "said").write_text(analyze(*BUILD, "library/tilewright.bundle", cwd=folder).out)
    return folder


@pytest.fixture
def library(built, tmp_path):
    """As it would be installed: elsewhere, with no records and no configuration."""
    return shutil.copytree(built / "library", tmp_path / "library", ignore=shutil.ignore_patterns("__pycache__"))


@pytest.fixture
def served(library, tmp_path, fake):  # noqa: F811
    """Runs code there with the passes and NVRTC out of reach, and gives its launches or its error."""

    def serve(code, expect=0, flags=(), **variables):
        guard = "import tilewright; tilewright.tracing.PrimFunc.compile = None" * ("compile" not in flags)
        write(
            tmp_path, "it.py", PRELUDE, "from library.ops.kernels import *\nfrom library.foreign import *", guard, code
        )
        log = tmp_path / "calls"
        log.write_text("")
        if "compile" not in flags:
            variables["TILEWRIGHT_CUDA_DIR"] = str(tmp_path / "none")
        done = run(
            tmp_path, "-m", "tilewright", *flags, "it.py", expect=expect, FAKE_GPU_CALLS=str(log), **fake, **variables
        )
        return (
            done.stderr if expect or "compile" in flags else [json.loads(line) for line in log.read_text().splitlines()]
        )

    return serve


def test_it_has_each_record_and_case_for_each_target(built):
    assert (built / "said").read_text().splitlines()[:3] == [
        "library/foreign.py: bumped, 1 for sm_80, 1 for sm_90a",
        "library/ops/kernels.py: negate, 1 for sm_80, 1 for sm_90a",
        "library/ops/kernels.py: scale, 2 for sm_80, 2 for sm_90a",
    ]


@pytest.mark.parametrize("card", ["", "ampere"])
def test_unedited_wrappers_launch_with_no_compiler(served, card):
    code = """
        scale(70)(OnGpu(0x1000, (70,)))
        scale(8)(OnGpu(0x1000, (8,)))
        bumped()(OnGpu(0x1000, (32,)))
        negate.compile(np.ones((500, 64), np.float32))(OnGpu(0x1000, (500, 64)))
        """
    launches = [(call["grid"][0], call["threads"]) for call in served(code, FAKE_GPU=card)]
    assert launches == [(3, 32), (1, 32), (1, 32), (500, 64)]


def test_of_several_winners_a_call_takes_that_of_the_nearest_size(analyze, built, library, served, tmp_path):
    lines = (built / ".tilewright/records.jsonl").read_text().splitlines()
    [large] = [record for record in map(json.loads, lines) if record.get("kernel") == "negate"]
    large["id"], large["calls"][0]["tuned"] = "00000000-00000000", {"threads": 32, "passes": 9}
    large["launch"]["x"]["tensor"]["shape"][0] = 3000
    write(tmp_path, ".tilewright/records.jsonl", *lines, json.dumps(large))
    analyze("build", "library/ops", "--bundle", library / "tilewright.bundle", cwd=tmp_path)
    code = """
        for rows in (5, 2000, 20):
            negate.compile(np.ones((rows, 64), np.float32))(OnGpu(0x1000, (rows, 64)))
        """
    assert [call["threads"] for call in served(code)] == [64, 32, 64]


def test_on_the_cpu_it_shows_that_nothing_is_missing(library, built, tmp_path):
    done = run(tmp_path, "-m", "tilewright", shutil.copy(built / "recorded.py", tmp_path))
    assert (done.stdout, done.stderr) == ("3.0 -1.0\n", "")


def test_two_builds_give_the_same_bytes_and_those_of_an_export(analyze, built, tmp_path):
    moved = shutil.copytree(built, tmp_path / "moved")
    for folder, name, jobs in [(built, "first", 2), (moved, "again", 1)]:
        analyze("build", "library/ops", "--bundle", tmp_path / name, "-j", jobs, cwd=folder)
    assert (tmp_path / "again").read_bytes() == (tmp_path / "first").read_bytes()
    analyze("build", "library/ops/kernels.py", "--kernel", "scale", "-o", "out", cwd=moved)
    exported = hashlib.sha256((moved / "out/scale.cubin").read_bytes()).hexdigest()
    assert exported in [entry.cubin.sha256 for entry in Bundle(tmp_path / "again").entries]


def test_the_time_of_a_header_changes_no_byte(analyze, library, tmp_path):
    for name, seconds in [("first", 10**9), ("again", 10**9 + 12345)]:
        os.utime(library / "include/bump.cuh", (seconds, seconds))
        words = ["build", library / "foreign.py", "--targets", "sm_90a,sm_100a", "--bundle", tmp_path / name]
        analyze(*words, env={"XDG_CACHE_HOME": str(tmp_path / f"{name}-cache")})
    assert (tmp_path / "again").read_bytes() == (tmp_path / "first").read_bytes()


def test_a_missing_kernel_fails_by_name(served):
    said = served("scale(9)", expect=1)
    assert "BundleError: `scale.main` (" in said
    assert "with gain=3, size=9 for sm_90a is not in " in said
    assert "It has this kernel\n  with size=70\n  with size=8\n" in said
    assert "no config of `negate` is bundled" in served("negate(np.ones((3, 8), np.float32))", expect=1)
    assert "It is there for sm_80, sm_90a; add sm_120 to" in served("scale(8)", expect=1, TILEWRIGHT_GPU="sm_120")


def test_a_miss_names_a_value_that_only_an_annotation_uses(library, served):
    edit(library / "ops/kernels.py", "def scale(size):", "def scale(size, dtype=T.float32):")
    edit(library / "ops/kernels.py", 'y: T.Tensor((size,), "float32")', "y: T.Tensor((size,), dtype)")
    assert "with dtype=float16, gain=3, size=8 for" in served("scale(8), scale(8, T.float16)", expect=1)


def test_or_is_compiled_with_a_warning(served):
    said = served("assert scale(8).bundle and not scale(9).bundle", flags=("--missing", "compile"))
    assert said.count("so it is compiled") == 1


@pytest.mark.parametrize(
    ("file", "old", "new", "call", "words"),
    [
        ("ops/kernels.py", "i] * gain", "i] + gain", "scale(8)", "library/ops/kernels.py has changed"),
        ("ops/kernels.py", "MATH: True", "MATH: False", "scale(8)", "library/ops/kernels.py has changed"),
        ("ops/settings.py", "3", "4", "scale(8)", "with gain=4, size=8 for sm_90a is not in"),
        ("include/bump.cuh", "1.0f", "2.0f", "bumped()", "library/include/bump.cuh has changed"),
        ("foreign.py", '["-I"', '["-DFAST", "-I"', "bumped()", "library/foreign.py has changed"),
    ],
    ids=["body", "pass config", "imported constant", "header", "flag"],
)
def test_a_stale_build_is_never_taken(served, library, file, old, new, call, words):
    edit(library / file, old, new)
    assert words in served(call, expect=1)


def test_nor_is_one_for_another_environment(served):
    assert "with gain=6, size=8 for sm_90a is not in" in served("scale(8)", expect=1, BOOST="2")


def test_what_changes_no_code_makes_nothing_stale(served, library):
    edit(library / "ops/kernels.py", "import os\n", "import os\n\n# A new line.\n")
    shutil.rmtree(library / "include")
    assert len(served("scale(8)(OnGpu(16, (8,))), bumped()(OnGpu(16, (32,)))")) == 2


@pytest.mark.parametrize(("out_idx", "is_bundled"), [(-1, True), (1, False)])
def test_an_output_that_simplifying_renumbers_is_not_mistaken(analyze, tmp_path, out_idx, is_bundled):
    source = f"""
        import numpy as np
        import tilelang
        import tilelang.language as T

        @tilelang.jit(out_idx={out_idx})
        @tilelang.transform.simplify_prim_func
        def shifted():
            @T.prim_func
            def shift(x: T.Tensor((4,), "int32"), bias: T.Tensor((4,), "int32"), y: T.Tensor((4,), "int32")):
                with T.Kernel(1, threads=4):
                    for i in T.Parallel(4):
                        y[i] = x[i] + 1
            return shift

        if __name__ == "__main__":
            print(shifted()(np.ones(4, np.int32)), bool(shifted().bundle))
        """
    analyze("build", write(tmp_path, "it.py", source), "--bundle", tmp_path / "tilewright.bundle")
    assert run(tmp_path, "-m", "tilewright", "it.py").stdout == f"[2 2 2 2] {is_bundled}\n"


def test_a_bundle_elsewhere_is_named(served, library, tmp_path):
    (library / "tilewright.bundle").rename(tmp_path / "other")
    assert "is in no bundle, since none was found" in served("scale(8)", expect=1, flags=("--missing", "error"))
    assert served("scale(8)(OnGpu(16, (8,)))", flags=("--bundle", "other"))
    assert served("tilewright.load_bundle('other'); scale(8)(OnGpu(16, (8,)))")


def test_damage_is_named(library, served):
    path = library / "tilewright.bundle"
    whole = path.read_bytes()
    for data, words in [
        (b"", "is no bundle of Tilewright's"),
        (whole[:300], "damaged or cut short, in its index"),
        (whole.replace(b'"sm_80"', b'"sm_89"', 1), "damaged or cut short, in its index"),
        (whole.replace(b'"version":1', b'"version":2', 1), "has version 2 of the format"),
    ]:
        path.write_bytes(data)
        with pytest.raises(BundleError, match=words):
            Bundle(path)
    assert "Its kernels are compiled" in served("assert not scale(8).bundle", flags=("--missing", "compile"))
    path.write_bytes(whole.replace(b"\x7fELF", b"\x7fELG"))
    assert "is damaged or cut short, in `scale` for sm_90a" in served("scale(8)", expect=1)


def test_the_stored_sample_of_version_1():
    bundle = Bundle(Path(__file__).with_name("version1.bundle"))
    [entry] = bundle.entries
    assert (entry.kernel, entry.values["M"], entry.target, bundle.missing) == ("scale", "8", "sm_80", "compile")
    plan, cubin = bundle.read(entry)
    assert [each.shape for each in launching.Launchable(plan, cubin).passed] == [(8, 128)]
    assert cubin.startswith(b"\x7fELF")


def test_an_error_leaves_the_old_bundle_and_a_skip_is_incomplete(analyze, built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "copy")
    path = folder / "library/tilewright.bundle"
    before, build = path.read_bytes(), ("build", "library/ops", "--bundle", path)
    edit(folder / "library/ops/kernels.py", "-x[row, j]", "-x[row, k]")
    said = analyze(*build, cwd=folder, expect=1).err
    assert "error[undefined-name]" in said
    assert "with --target sm_90a --record " in said
    assert path.read_bytes() == before
    edit(folder / "library/ops/kernels.py", "-x[row, k]", "-x[row, j]")
    done = analyze(*build, "--no-records", "--format", "json", cwd=folder, expect=3).json()
    assert [each["code"] for each in done["diagnostics"]] == ["needs-values"]
    assert [each["kernel"] for each in done["bundle"]["entries"]] == ["scale"]
    said = analyze(*build, "--no-records", "--kernel", "negate", "-D", "columns=64", cwd=folder).err
    assert "`negate` in library/ops/kernels.py has its first autotune config" in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["examples", "--bundle", "README.md"], "would overwrite 'README.md', which is no bundle"),
        (["examples", "--bundle", "examples"], "is a folder; the package looks for examples/tilewright.bundle"),
        (["examples", "--bundle", "x", "-o", "y"], "--bundle cannot go with -o"),
        (["examples", "-o", "y"], "need --bundle FILE"),
        (["examples/gemm.py"], "--out-dir is required, or else --bundle"),
    ],
)
def test_bad_usage(analyze, words, message):
    assert message in analyze("build", *words, cwd=ROOT, expect=2).err
