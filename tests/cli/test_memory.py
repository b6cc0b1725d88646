"""`tl-analyze memory`."""

from pathlib import Path

import pytest

GEMM = "examples/gemm.py"
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
REUSES = """
import tilelang
import tilelang.language as T

@tilelang.jit
def twice(X: T.Tensor((2, 64, 64), T.float32), Y: T.Tensor((2, 64, 64), T.float32)):
    with T.Kernel(1, threads=128):
        früh = T.alloc_shared((64, 64), T.float32)
        late = T.alloc_shared((64, 64), T.float32)
        odd = T.alloc_shared((3,), T.int8)
        held = T.alloc_fragment((64, 64), T.float32)
        T.fill(odd, 1)
        T.copy(X[0, :, :], früh)
        T.copy(früh, held)
        T.copy(held, Y[0, :, :])
        T.copy(X[1, :, :], late)
        for i, j in T.Parallel(64, 64):
            Y[1, i, j] = late[j, i] + odd[j % 3]
"""


def launch_of(analyze, *args, **options):
    [launch] = analyze("memory", *args, "--no-ptxas", "--format", "json", **options).json()["launches"]
    return launch, {buffer["name"]: buffer for buffer in launch["shared"]}


def test_stages_and_barriers_are_listed(analyze):
    launch, shared = launch_of(analyze, GEMM)
    assert (shared["a"]["slots"], shared["a"]["tileBytes"], shared["b"]["tileBytes"]) == (3, 128 * 64 * 2, 64 * 256 * 2)
    assert launch["barrierBytes"] == 2 * 3 * 8
    assert [launch["statements"][row]["text"] for row in shared["a"]["reads"]] == ["T.gemm(a, b, total)"]


def test_registers_are_by_role(analyze):
    launch, _ = launch_of(analyze, GEMM)
    roles = {role["name"]: role for role in launch["roles"]}
    assert [(held["name"], held["registers"]) for held in roles["consumer"]["buffers"]] == [("total", 128 * 256 // 256)]
    assert (roles["consumer"]["peak"], roles["producer"]["peak"]) == (128, 0)
    by_hand, _ = launch_of(analyze, "examples/matmul/warp_specialized.py")
    assert [(role["limit"], role["limitIsSet"]) for role in by_hand["roles"]] == [(232, True), (40, True)]
    assert not launch["registers"]["fromPtxas"]
    assert "per thread at launch (ptxas)" in analyze("memory", GEMM).out


def test_a_ring_written_by_hand_has_stages_and_lasts_as_long_as_its_roles(analyze):
    launch, shared = launch_of(analyze, "examples/matmul/warp_specialized.py")
    assert (shared["a"]["slots"], shared["a"]["tileBytes"]) == (4, 128 * 64 * 2)
    assert launch["statements"][shared["a"]["last"]]["text"].startswith("T.copy(total")


def test_buffers_that_take_turns_share_bytes(within):
    analyze = within({"twice.py": REUSES})
    launch, shared = launch_of(analyze, "twice.py", "--target", "sm_80")
    assert shared["früh"]["last"] < shared["late"]["first"]
    assert [launch["shared"][other]["name"] for other in shared["früh"]["sharesWith"]] == ["late"]
    assert launch["reusedBytes"] == 64 * 64 * 4
    assert [bool(live) for live in launch["roles"][0]["live"]] == [False, False, True, True, False, False]
    assert "shares bytes with früh" in analyze("memory", "twice.py", "--target", "sm_80", "--no-ptxas").out


def test_a_kernel_that_overflows_is_still_drawn(analyze):
    result = analyze("memory", GEMM, "--target", "sm_120", expect=1)
    assert "Shared memory: 144 KiB of 99 KiB, 45 KiB too much" in result.out
    assert "shared-memory-limit" in result.err


def test_a_kernel_that_does_not_compile_gives_its_findings(within):
    result = within({"twice.py": REUSES.replace("late[j", "lte[j")})("memory", "twice.py", "--format", "json", expect=1)
    assert ("lte" in result.out, "launches" in result.json()) == (True, False)


@pytest.mark.parametrize("name", ["flash_attention", "matmul/warp_specialized", "attention/mla", "softmax"])
def test_the_parts_make_the_whole(analyze, name):
    path = EXAMPLES / f"{name}.py"
    launch, _ = launch_of(analyze, path)
    assert launch["sharedBytes"] == max(
        (each["offsetBytes"] + each["slots"] * each["slotBytes"] for each in launch["shared"]), default=0
    )
    assert launch["paddingBytes"] == sum(gap["bytes"] for gap in launch["gaps"])
    assert launch["reusedBytes"] >= 0
    for buffer in launch["shared"]:
        assert all(buffer["first"] <= row <= buffer["last"] for row in buffer["reads"] + buffer["writes"])


def test_tensor_memory_is_drawn_by_column(analyze):
    path = "tests/cases/faults/tensor_memory_overlay_clobbers_ok.py"
    launch, shared = launch_of(analyze, path)
    tensor = {buffer["name"]: buffer for buffer in launch["tensor"]}
    assert (launch["tensorColumns"], launch["limitColumns"]) == (256, 512)
    assert {name: [tuple(span.values()) for span in buffer["spans"]] for name, buffer in tensor.items()} == {
        "scores": [(128, 0)],
        "acc": [(64, 128)],
        "packed": [(64, 0)],
    }
    assert tensor["packed"]["parent"] == "scores"
    assert launch["statements"][tensor["packed"]["first"]]["text"].startswith("T.copy(narrow, packed")
    assert not shared.keys() & tensor.keys()
    assert "████" + 28 * "·" + "  (128, 256) float16, over scores" in analyze("memory", path, "--no-ptxas").out
    assert 8 * "·" + "████" + 20 * "·" + "  acc 128-191, lines" in analyze("show", path, "--no-ptxas").out
