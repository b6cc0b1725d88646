"""Interior tiles, wide loads under conditions, loops without barriers, loads ahead, paired conversions and `exp2`."""

import re
from pathlib import Path

import numpy as np
import pytest
from kernels.numerics import dtype_of, sample, wide

PROGRAM = Path(__file__).parent / "programs/finishing.py"
INTERIOR = ["--schedule", "interior=1"]


@pytest.mark.parametrize("shift", [0, -3, 33])
def test_tiles_inside_and_across_an_edge(check, rng, shift):
    x = sample(rng, (99, 75))
    check("finishing:shifted", [x], np.pad(x, [(40, 40), (0, 0)])[40 + shift :][:99, ::-1], *INTERIOR, shift=shift)


@pytest.mark.parametrize(
    ("rows", "columns", "flags", "is_split"),
    [(99, 75, INTERIOR, True), (96, 64, INTERIOR, False), (20, 75, INTERIOR, False), (99, 75, [], False)],
)
def test_only_loops_with_guards_and_an_inside_are_split(analyze, rows, columns, flags, is_split):
    text = analyze("show", PROGRAM, "--kernel", "shifted", f"-DM={rows}", f"-DN={columns}", "--no-ptxas", *flags).out
    assert ("no guards inside the tensor" in text) == is_split


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize("size", [512, 32])
def test_fp8_is_narrowed_in_pairs(check, analyze, rng, dtype, size):
    x = sample(rng, size) * 30
    check("finishing:narrow", [x], x.astype(dtype_of(dtype)), fp8=True, dtype=f"T.{dtype}")
    cuda = analyze("ir", PROGRAM, "--kernel", "narrow", f"-DN={size}", f"-Ddtype=T.{dtype}", "--pass", "cuda").out
    assert ("tw::narrowPair(" in cuda) == (size == 512)


def test_the_polynomial_is_as_exact_as_the_instruction(run, rng):
    edges = [0, 1, -1, -1e-7, 0.99999, 127.99999, 128, 1e9, -126, -127, -1e9, np.inf, -np.inf, np.nan]
    x = np.concatenate([edges, rng.uniform(-125, 127, 1024 - len(edges)), rng.uniform(-2, 2, 1024)]).astype(np.float32)
    result = run("finishing:powers", [x], "--on", "sim", "--schedule", "exp2-share=1").arrays["out0"]
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(result, np.exp2(wide(x)).astype(np.float32), rtol=2**-22, atol=2**-126.5)


@pytest.mark.parametrize("fast", [False, True])
def test_the_polynomial_needs_fast_math(analyze, fast):
    flags = ["-DN=1024", f"-Dfast={fast}", "--schedule", "exp2-share=4", "--no-ptxas"]
    assert ("one `exp2` in 4 by a polynomial" in analyze("show", PROGRAM, "--kernel", "powers", *flags).out) == fast


@pytest.mark.parametrize("form", ["choice", "branch", "ragged"])
def test_loads_under_a_condition_on_rows_are_wide(check, analyze, rng, form):
    x = sample(rng, (16, 64), "float16")
    expected = np.full(x.shape, -2.0)
    columns = 21 if form == "ragged" else 64
    expected[:5, :columns] = 2 * x[:5, :columns]
    check("finishing:padded", [x, np.array([5, 21], np.int32)], expected, form=repr(form))
    text = analyze("show", PROGRAM, "--kernel", "padded", "-DM=16", "-DN=64", f"-Dform={form!r}", "--no-ptxas").out
    assert ("ld.global, 16 B" in text) == (form != "ragged")


@pytest.mark.parametrize("step", [256, 128])
def test_a_loop_has_barriers_inside_only_if_threads_cross(check, analyze, rng, step):
    x = sample(rng, 1024)
    expected = np.zeros(1024)
    for trip in range(4):
        expected[trip * step :][:256] = x[trip * 256 :][:256]
    check("finishing:by_thread", [x], expected.reshape(16, 64), step=step)
    text = analyze("show", PROGRAM, "--kernel", "by_thread", f"-Dstep={step}", "--no-ptxas").out
    assert step != 256 or "ld.global, 16 B; st.shared, 16 B" in text


@pytest.mark.parametrize("in_place", [False, True])
def test_loads_come_first_unless_the_loop_writes_their_buffer(check, analyze, rng, in_place):
    x = rng.integers(-9, 10, (8, 128)).astype(np.float16)
    expected = x[0] * 2.0 ** np.arange(1, 9)[:, None] if in_place else 2 * x[[0, *range(7)]]
    check("finishing:doubled_by_thread", [x.ravel()], expected.ravel(), tolerance=0, in_place=in_place)
    text = analyze("show", PROGRAM, "--kernel", "doubled_by_thread", f"-Din_place={in_place}", "--no-ptxas").out
    assert ("the loads of all 8 trips come first" in text) != in_place


@pytest.mark.parametrize(("rows", "choice", "factors"), [(64, 1, ["16"]), (40, 1, ["8"]), (63, 1, []), (64, 0, [])])
def test_a_long_loop_of_loads_is_unrolled_by_a_factor_of_its_trips(analyze, rows, choice, factors):
    flags = ["--kernel", "column_sums", f"-DM={rows}", "--schedule", f"read-ahead={choice}", "--pass", "cuda"]
    assert re.findall(r"#pragma unroll (\d+)", analyze("ir", PROGRAM, *flags).out) == factors


@pytest.mark.parametrize(("shift", "load_bytes"), [(0, 16), (12, 16), (2, 8), (1, 4)])
def test_vectors_that_are_taken_out_of_order_are_loaded_whole(check, analyze, rng, shift, load_bytes):
    x = sample(rng, (16, 72))
    rows, j = np.indices((16, 64))
    expected = np.pad(x, [(0, 0), (0, 4)])[rows, j // 8 * 8 + j % 2 * 4 + j % 8 // 2 + rows // 8 * shift].astype(
        np.float16
    )
    check("finishing:unshuffled", [x], expected, tolerance=0, shift=shift)
    text = analyze("show", PROGRAM, "--kernel", "unshuffled", "-DM=16", f"-Dshift={shift}", "--no-ptxas").out
    assert f"ld.global, {load_bytes} B" in text
