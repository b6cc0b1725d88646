"""The CUDA that we write assembles on every target, whatever the size of the block."""

import pytest

TARGETS = ["sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_103a", "sm_120", "sm_121a"]


def launch_of(analyze, example, *flags, **values):
    flags += tuple(f"-D{name}={value}" for name, value in values.items())
    report = analyze("check", f"examples/{example}.py", "--format", "json", *flags).json()
    (kernel,) = report["files"][0]["kernels"]
    assert kernel["status"] == "compiled"
    (launch,) = kernel["launches"]
    assert launch["spillBytes"] is not None, "ptxas did not run"
    return launch


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("example", "values"),
    [("gemm", {"stages": 2}), ("flash_attention", {"dim": 64, "tile_k": 64}), ("softmax", {}), ("rms_norm", {})],
)
def test_examples_assemble(analyze, example, values, target):
    assert launch_of(analyze, example, "--target", target, **values)["registers"] > 0


@pytest.mark.parametrize(("threads", "rows"), [(128, 64), (256, 128), (384, 192)])
def test_a_warp_group_for_each_64_rows_does_not_spill(analyze, threads, rows):
    assert launch_of(analyze, "gemm", threads=threads, tile_m=rows, stages=2)["spillBytes"] == 0


@pytest.mark.parametrize("threads", [512, 1024])
def test_an_accumulator_too_large_for_its_block_spills_but_assembles(analyze, threads):
    assert launch_of(analyze, "gemm", threads=threads, tile_m=256, stages=2)["spillBytes"] > 0


def test_a_wide_wgmma_keeps_a_second_block_from_capping_its_registers(analyze):
    values = {"dim": 256, "tile_q": 64, "tile_k": 32, "stages": 1, "threads": 128}
    assert launch_of(analyze, "flash_attention", **values)["spillBytes"] == 0
