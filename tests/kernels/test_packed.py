"""Casts that work on a word at a time give the bits of the scalar ones, for every code at every place in a word."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from kernels.numerics import dtype_of, wide

PROGRAM = Path(__file__).parent / "programs/packed.py"
NIBBLES = ["int4", "uint4", "float4_e2m1fn"]
FLOAT8S = ["float8_e4m3fn", "float8_e5m2"]
WIDE = ["float16", "bfloat16", "float32"]
ON_THREADS = pytest.mark.parametrize("on", ["sim", "gpu"])


def every_byte(rows=8, columns=128):
    """Each value at each of a word's four places, beside other neighbours each time."""
    places = [np.random.default_rng(place).permutation(rows * columns // 4) % 256 for place in range(4)]
    return np.stack(places, -1).astype(np.uint8).reshape(rows, columns)


def codes_of(packed):
    return np.stack([packed & 15, packed >> 4], -1).reshape(len(packed), -1)


def elements(source, rows=8, columns=256):
    """The array that a tensor of this dtype is given, and the numbers in it."""
    if source in FLOAT8S:
        given = every_byte(rows, columns).view(dtype_of(source))
        return given, wide(given)
    given = every_byte(rows, columns // 2)
    codes = codes_of(given)
    if source == "int4":
        return given.view(np.int8), wide((codes.view(np.int8) + 8) % 16 - 8)
    return given, wide(codes if source == "uint4" else codes.view(ml_dtypes.float4_e2m1fn))


@pytest.fixture
def check_bits(run, analyze, request):
    def compare(on, kernel, given, expected, target="sm_90a", **values):
        if on == "gpu" and (problem := request.getfixturevalue("gpu_problems").get(target)):
            pytest.skip(problem)
        values = {name: repr(value) for name, value in values.items()}
        packed, scalar = (
            run(f"packed:{kernel}", [given], "--on", on, "--target", target, "--schedule", choice, **values)
            for choice in ("packed-casts=1", "packed-casts=0")
        )
        assert "uninitialized-read" not in packed.err
        assert packed.arrays["out0"].tobytes() == scalar.arrays["out0"].tobytes()
        actual = packed.arrays["out0"].view(expected.dtype)
        np.testing.assert_array_equal(wide(actual), wide(expected))
        words = [f"-D{name}={value}" for name, value in values.items()]
        cuda = analyze("ir", PROGRAM, "--kernel", kernel, "--target", target, *words, "--pass", "cuda").out
        assert "tw::packed::" in cuda.partition('extern "C"')[2]

    return compare


@ON_THREADS
@pytest.mark.parametrize(
    ("source", "result"),
    [(source, result) for source in NIBBLES for result in WIDE + FLOAT8S]
    + [(source, result) for source in FLOAT8S for result in WIDE],
)
def test_every_code_of_every_pair_of_dtypes(check_bits, on, source, result):
    given, numbers = elements(source)
    check_bits(on, "convert", given, numbers.astype(dtype_of(result)), source=source, result=result)


@ON_THREADS
@pytest.mark.parametrize(
    ("source", "result", "road", "target"),
    [
        ("int4", "bfloat16", "shared", "sm_80"),
        ("int4", "float16", "fragment", "sm_90a"),
        ("uint4", "float32", "local", "sm_90a"),
        ("float4_e2m1fn", "float16", "fragment", "sm_80"),
        ("float4_e2m1fn", "bfloat16", "one by one", "sm_90a"),
        ("float8_e4m3fn", "float32", "fragment", "sm_89"),
        ("float8_e5m2", "float16", "shared", "sm_90a"),
    ],
)
def test_every_road(check_bits, on, source, result, road, target):
    given, numbers = elements(source)
    check_bits(on, "convert", given, numbers.astype(dtype_of(result)), target, source=source, result=result, road=road)


@ON_THREADS
@pytest.mark.parametrize("columns", [200, 132])
def test_rows_that_end_within_a_tile(check_bits, on, columns):
    given, numbers = elements("int4", columns=columns)
    check_bits(on, "convert", given, numbers.astype(np.float16), source="int4", result="float16", N=columns)


@ON_THREADS
@pytest.mark.parametrize(
    ("storage", "decoder", "result"),
    [
        ("uint8", "unsigned", "float16"),
        ("int8", "zero point", "bfloat16"),
        ("int32", "zero point", "float32"),
        ("uint16", "squares", "float16"),
        ("uint32", "float4", "float16"),
    ],
)
def test_an_authors_own_decoder(check_bits, on, storage, decoder, result):
    given = every_byte()
    codes = codes_of(given).astype(np.int64)
    float4 = np.where(codes == 0, 0, (-1) ** (codes >> 3) * 2.0 ** ((codes >> 1 & 3) - 1) * (1 + codes % 2 / 2))
    numbers = {"unsigned": codes, "zero point": codes - 8, "squares": codes**2 - 100, "float4": float4}[decoder]
    expected = wide(numbers).astype(dtype_of(result))
    check_bits(on, "decode", given.view(storage), expected, storage=storage, decoder=decoder, result=result)


@ON_THREADS
def test_unwritten_neighbours_do_not_reach_an_element(check_bits, on):
    given, numbers = elements("float8_e4m3fn", 4, 128)
    check_bits(on, "half_written", given, numbers[:, :-3].astype(np.float16))


@pytest.mark.parametrize("source", ["float16", "bfloat16"])
@pytest.mark.parametrize("result", FLOAT8S)
def test_every_16_bit_float_is_narrowed_in_pairs(check, analyze, source, result):
    given = np.random.default_rng(0).permutation(1 << 16).astype(np.uint16).view(dtype_of(source)).reshape(8, -1)
    largest = float(ml_dtypes.finfo(dtype_of(result)).max)
    with np.errstate(invalid="ignore"):
        expected = np.clip(wide(given), -largest, largest).astype(dtype_of(result))
    values = {"source": repr(source), "result": repr(result), "N": 8192}
    check("packed:convert", [given], expected, fp8=True, **values)
    words = [f"-D{name}={value}" for name, value in values.items()]
    assert "tw::narrowPair(" in analyze("ir", PROGRAM, "--kernel", "convert", *words, "--pass", "cuda").out


@pytest.mark.parametrize("source", ["int4", "float4_e2m1fn"])
def test_weights_are_widened_into_a_gemms_operand(check, rng, source):
    given, numbers = elements(source, 64, 128)
    x = rng.integers(-3, 4, (32, 128)).astype(np.float16)
    check("packed:weights_in_registers", [given, x], numbers @ wide(x).T, tolerance=0, source=repr(source))


def test_packed_elements_are_loaded_a_word_at_a_time(analyze):
    values = ["-Dsource='int4'", "-Dresult='float16'"]
    assert (
        "ld.global, 4 B; st.global, 16 B" in analyze("show", PROGRAM, "--kernel", "convert", *values, "--no-ptxas").out
    )
