import numpy as np
import pytest
from kernels.numerics import ONE_PERSISTENT_BLOCK, attention, sample

CASES = {
    "full": {"queries": 128, "keys": 192, "batch": 2},
    "causal": {"queries": 192, "keys": 192, "causal": True},
    "persistent": {"queries": 150, "keys": 150, "causal": True, "persistent": True},
    "ragged": {"queries": 70, "keys": 150},
    "ragged_causal": {"queries": 70, "keys": 150, "causal": True, "stages": 3},
    "one_query": {"queries": 1, "keys": 33, "stages": 1},
    "grouped": {"queries": 64, "keys": 128, "heads": 6, "groups": 3},
    "dynamic": {"queries": 90, "keys": 140, "causal": True, "dynamic": True},
    "no_stages": {"queries": 64, "keys": 128, "stages": 0, "dim": 32},
    "two_warp_groups": {"queries": 128, "keys": 256, "dim": 128, "tile": (128, 64), "threads": 256},
    "two_row_tiles_a_warp": {"queries": 128, "keys": 96, "tile": (128, 32)},
    "dim_96": {"queries": 64, "keys": 128, "dim": 96},
    "dim_80": {"queries": 64, "keys": 96, "dim": 80, "tile": (64, 48)},
    "small_tile": {"queries": 40, "keys": 80, "tile": (32, 32), "threads": 64},
    "bfloat16": {"queries": 64, "keys": 128, "dtype": "bfloat16"},
    "rows_across_warps": {"queries": 64, "keys": 192, "threads": 256, "policy": "T.GemmWarpPolicy.Square"},
    "weights_in_shared": {
        "queries": 64,
        "keys": 192,
        "threads": 256,
        "policy": "T.GemmWarpPolicy.FullCol",
        "weights_in_shared": True,
    },
    "more_tiles_than_sms": {
        "queries": 64,
        "keys": 48,
        "dim": 16,
        "heads": 45,
        "batch": 3,
        "tile": (64, 16),
        "persistent": True,
    },
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_attention(check, rng, case):
    values = {"batch": 1, "heads": 2, "groups": 1, "dim": 64, "causal": False, **case}
    dtype = values.pop("dtype", "float16")
    batch, heads, groups, dim = (values[name] for name in ("batch", "heads", "groups", "dim"))
    q = sample(rng, (batch, values["queries"], heads, dim), dtype)
    k, v = (sample(rng, (batch, values["keys"], heads // groups, dim), dtype) for _ in range(2))
    by_head = [x.swapaxes(1, 2) for x in (q, np.repeat(k, groups, axis=2), np.repeat(v, groups, axis=2))]
    expected = attention(*by_head, values["causal"]).swapaxes(1, 2)
    tolerance = 4e-3 if dtype == "float16" else 3e-2
    flags = ONE_PERSISTENT_BLOCK if values.pop("persistent", False) else []
    check("attention:grouped", [q, k, v], expected, *flags, tolerance=tolerance, dtype=f"T.{dtype}", **values)
