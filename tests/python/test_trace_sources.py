"""Where a traced function's source comes from, and that it means the same with no program running."""

import linecache

import pytest
from python.traces import constants, load
from tilewright.errors import KernelError
from tilewright.tracing import KernelFunction

FACTORY = """
{future}
import tilewright.language as T

def make(size):
    @T.prim_func
    def main(A: T.Tensor((size,), T.int32)):
        with T.Kernel(1, threads=32):
            A[0] = {value}
    return main
"""


def test_postponed_annotations_see_the_enclosing_function(tmp_path):
    module = load(tmp_path / "late.py", FACTORY.format(future="from __future__ import annotations", value=1))
    assert "77" in module.make(77).script()


def test_a_file_that_is_edited_is_read_again_only_by_a_new_import(tmp_path):
    old = KernelFunction(load(tmp_path / "edited.py", FACTORY.format(future="", value=601)).make)
    new = KernelFunction(load(tmp_path / "edited.py", FACTORY.format(future="", value=60002)).make)
    assert 601 in constants(old.trace((8,), {}))
    assert 60002 in constants(new.trace((8,), {}))


def test_source_comes_from_linecache(monkeypatch):
    text, names = FACTORY.format(future="", value=602), {}
    exec(compile(text, "<cell 1>", "exec"), names)
    with pytest.raises(KernelError, match="the source of `main` is not at <cell 1>:6"):
        names["make"](8)
    monkeypatch.setitem(linecache.cache, "<cell 2>", (len(text), None, text.splitlines(True), "<cell 2>"))
    exec(compile(text, "<cell 2>", "exec"), names)
    assert 602 in constants(names["make"](8))


BOTH_WAYS = """
import dataclasses
import math

import tilewright
import tilewright.language as T


@dataclasses.dataclass
class Tile:
    rows: int
    columns: int


def rotate(index, by):
    return (index + by) % 64


@tilewright.jit(out_idx=[-1], pass_configs={tilewright.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def product(size=256):
    tile, rows, steps = Tile(64, math.gcd(size, 64)), T.dynamic("rows"), []
    alias = steps
    for shift in (2, 3):

        @T.macro
        def step(total):
            for i, j in T.Parallel(tile.rows, tile.columns):
                total[i, j] += j + rotate(63, shift)

        steps.append(step)
    alias *= 2

    @T.prim_func
    def main(A: T.Tensor((rows, size), T.float16), B: T.Tensor((size, 64), T.float16), C: T.Tensor((rows, 64))):
        with T.Kernel(T.ceildiv(rows, tile.rows), threads=128) as block:
            a, b = T.alloc_shared((64, 64), A.dtype), T.alloc_shared((64, 64), "float16")
            total = T.alloc_fragment((64, 64), "float")
            T.clear(total)
            for k in T.Pipelined(size // 64, num_stages=2):
                T.copy(A[block * 64, k * 64], a)
                T.copy(B[k * 64, 0], b)
                T.gemm(a, b, total, policy=T.GemmWarpPolicy.FullRow)
            for each in steps:
                each(total)
            T.copy(total, C[block * 64, 0])

    return main
"""


def test_a_running_program_gets_the_cuda_that_the_file_alone_gives(tmp_path, analyze):
    path = tmp_path / "both_ways.py"
    traced = load(path, BOTH_WAYS).product.get_tir()
    kernel = traced.compile("sm_90a", out_idx=[-1], pass_configs={"tl.enable_fast_math": True}, name="product")
    assert kernel.source.strip() == analyze("ir", path, "--pass", "cuda").out.strip()
