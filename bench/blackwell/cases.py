"""Every kernel of upstream's examples for Blackwell, with its example's own tiles and the smallest useful sizes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from bench.blackwell import problems
from bench.blackwell.problems import Attention, Problem

# What `driver.get_num_sms()` is made to give, so that a persistent block has several tiles of a small problem.
SMS = 4
Values = dict[str, int | bool | str]
BF16: Values = {"in_dtype": "bfloat16", "out_dtype": "bfloat16", "accum_dtype": "float32"}
TILE: Values = {"block_M": 128, "block_N": 256, "block_K": 64}


@dataclass(frozen=True)
class Case:
    example: str  # Under upstream's examples folder, with no suffix.
    kernel: str
    values: Values  # A text names a dtype, if there is one of that name.
    make: Callable[[Generator], Problem]
    variant: str = ""
    target: str = "sm_100a"

    @property
    def name(self) -> str:
        return f"{self.example}:{self.kernel}{'-' if self.variant else ''}{self.variant}"


def _gemm(example: str, kernel: str, sizes: tuple[int, int, int], values: Values, is_transposed: bool = False) -> Case:
    m, n, k = sizes
    make = partial(problems.gemm, m=m, n=n, k=k, is_transposed=is_transposed)
    return Case(example, kernel, {"M": m, "N": n, "K": k, **values}, make)


def _gemms() -> Iterator[Case]:
    stem = "gemm_tcgen05/gemm_tcgen5mma"
    sizes: Values = {"M": 256, "N": 256, "K": 128, "block_M": 128, "block_N": 128, "block_K": 32}
    yield Case(
        "gemm_tcgen05/gemm_mma", "matmul", sizes, lambda rng: problems.gemm(rng, 256, 256, 128, True, np.float16)
    )
    plain: Values = {"block_M": 128, "block_N": 128, "block_K": 128, "trans_A": False, "trans_B": True}
    yield _gemm(stem, "matmul", (256, 256, 512), {**plain, **BF16, "num_stages": 2, "threads": 256}, True)
    yield _gemm(f"{stem}_ws", "gemm", (256, 256, 384), {**TILE, **BF16, "num_stages": 4})
    yield _gemm(f"{stem}_ws", "gemm_2cta", (256, 512, 512), {**TILE, **BF16, "num_stages": 6})
    looping: Values = {**TILE, **BF16, "store_block_N": 64, "use_tma_store": True}
    for example, kernel, stages in [
        ("persistent", "gemm_persistent", 4),
        ("persistent", "gemm_persistent_2cta", 6),
        ("clc", "gemm_clc_persistent_2cta", 6),
        ("clc", "gemm_clc_persistent_2cta_pipelined_clc", 6),
    ]:
        values = {**looping, "num_stages": stages, "group_size": 1}
        yield _gemm(f"{stem}_ws_{example}", kernel, (768, 512, 256), values)
    split: Values = {"M": 768, "N": 256, "K": 512, "num_stages": 6, "streamk_tiles": 1, "even_split": True}
    make = partial(problems.stream_k, m=768, n=256, k=512, pairs=SMS // 2, split_tiles=1)
    yield Case(f"{stem}_ws_persistent_streamk", "gemm_streamk_2cta", {**looping, **split}, make)
    scheduled: Values = {**TILE, "store_block_N": 64, "dtype": "bfloat16", "accum_dtype": "float32", "num_stages": 4}
    for kernel in ("gemm", "gemm_manual", "gemm_ws"):
        yield _gemm("aws/gemm", kernel, (128, 4096, 128), {**scheduled, "num_persistent_stages": 2}, True)


def _scaled_gemms() -> Iterator[Case]:
    tile: Values = {**TILE, **BF16, "block_K": 128, "in_dtype": "float8_e4m3fn"}
    example = "blockscaled_gemm_sm100/gemm_mxfp8_blockscaled_1d1d"
    for suffix, (m, n, k), stages, is_transposed in [
        ("", (256, 256, 1024), 4, False),
        ("_2cta", (256, 512, 1024), 6, True),
        ("_2cta_persistent", (256, 8192, 256), 6, False),
    ]:
        values = {**tile, "M": m, "N": n, "K": k, "num_stages": stages, "transpose_B": is_transposed}
        make = partial(problems.mxfp8_gemm, m=m, n=n, k=k, is_transposed=is_transposed)
        yield Case(example, f"mxfp8_blockscaled_gemm{suffix}", values, make)
    groups: Values = {"M_total": 640, "N": 256, "K": 1024, "E": 2, "E1": 3, "max_M_per_E": 384, "num_stages": 6}
    groups["transpose_B"] = True
    for suffix in ("", "_persistent"):
        yield Case(
            "blockscaled_gemm_sm100/grouped_gemm_mxfp8_blockscaled_1d1d",
            f"grouped_mxfp8_blockscaled_gemm_2cta{suffix}",
            {**tile, **groups},
            partial(problems.mxfp8_grouped, sizes=(256, 384), n=256, k=1024),
        )
    mixed = partial(problems.mxfp8_gemm, m=256, n=8192, k=256, is_transposed=True, a_is_fp4=True)
    sizes: Values = {"M": 256, "N": 8192, "K": 256, "out_dtype": "bfloat16"}
    yield Case("deepseek_v4/fp8_fp4_gemm_1d1d_sm100", "fp8_fp4_gemm_1d1d_persistent", sizes, mixed)
    kernel = "sm120_nvfp4_blockscaled_gemm"
    make_nvfp4 = partial(problems.nvfp4_gemm, m=256, n=128, k=768)
    yield Case(f"gemm_sm120/{kernel}", kernel, {"M": 256, "N": 128, "K": 768}, make_nvfp4, target="sm_120")


def _attention(part: Callable[[Attention], Problem], *shape: int, is_causal: bool) -> Callable[[Generator], Problem]:
    length, heads, group, dim = shape
    return lambda rng: part(Attention(rng, length, heads, group, dim, is_causal))


def _attentions() -> Iterator[Case]:
    for family, group in [("mha", 1), ("gqa", 2)]:
        is_causal = family == "gqa"
        sizes: Values = {"batch": 1, "heads": group, "seq_len": 384, "dim": 128}
        shape: Values = {**sizes, "is_causal": is_causal, **({"groups": group} if group > 1 else {})}
        example = f"flash_attention_sm100/{family}_fwd_bshd"

        def part(method: Callable[[Attention], Problem], group: int = group) -> Callable[[Generator], Problem]:
            return _attention(method, 384, group, group, 128, is_causal=group > 1)

        for variant in ("ss", "ts"):
            yield Case(example, "flashattn", {**shape, "variant": variant}, part(Attention.forward), variant)
        yield Case(example, "flashattn_wasp", shape, part(Attention.forward))
        example = f"flash_attention_sm100/{family}_bwd_bshd"
        tiled = {**shape, "block_M": 64, "block_N": 32}
        backward = partial(Attention.backward, gradient_dtype=np.float32 if group > 1 else problems.BFLOAT16)
        yield Case(example, "flashattn_fwd", tiled, part(Attention.forward_with_totals))
        yield Case(example, "flashattn_bwd_preprocess", sizes, part(Attention.preprocess))
        yield Case(example, "flashattn_bwd_postprocess", sizes, part(Attention.postprocess))
        yield Case(example, "flashattn_bwd", tiled, part(backward))
    values: Values = {"batch": 1, "heads": 3, "seq_len": 512, "dim": 128, "block_M": 128, "block_N": 128}
    values |= {"store_block_N": 16, "dtype": "bfloat16", "accum_dtype": "float32"}
    values |= {"num_stages": 2, "num_persistent_stages": 2}
    for kernel in ("flash_attention", "flash_attention_manual", "flash_attention_ws"):
        yield Case(
            "aws/flash_attention", kernel, values, _attention(Attention.forward, 512, 3, 1, 128, is_causal=False)
        )


CASES = sorted([*_gemms(), *_scaled_gemms(), *_attentions()], key=lambda case: case.example)
