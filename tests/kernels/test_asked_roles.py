"""A `T.annotate_ws_schedule` is what the kernel gets, or `show` says why not. The result is the same either way."""

import json

import numpy as np
import pytest
from kernels.numerics import wide

PROGRAMS = "tests/kernels/programs/scripted.py"
FOLLOWED = "roles as `T.annotate_ws_schedule` asks"


@pytest.fixture
def shown(notes):
    return lambda kernel, *flags, **values: notes(PROGRAMS, "--kernel", kernel, *flags, **values)


def quoted(values):
    return {name: repr(value) for name, value in values.items()}


def check_two_gemms(check, rng, trips=5, **values):
    q, k, v = (rng.integers(-3, 4, (rows, 64)).astype(np.float16) for rows in (128, trips * 64, trips * 64))
    weights = wide(q) @ wide(k).T % 7 + np.arange(trips * 64) // 64
    check(
        "scripted:two_gemms",
        [q, k, v, np.zeros((128, 64), np.float32)],
        {"Out": weights @ wide(v)},
        tolerance=0,
        **quoted(values),
    )


def test_the_launch_has_the_roles_and_slots_that_were_asked_for(analyze):
    result = analyze("check", PROGRAMS, "--kernel", "two_gemms", "-D", "depth=3", "--no-ptxas", "--format", "json")
    launch = json.loads(result.out)["files"][0]["kernels"][0]["launches"][0]
    assert launch["threads"] == 384
    assert [(role["name"], role["firstThread"], role["threads"], role["registers"]) for role in launch["roles"]] == [
        ("score", 0, 128, 168),
        ("add", 128, 128, 168),
        ("load", 256, 32, 40),
        ("idle from warp 9", 288, 96, 40),
    ]
    assert {each["name"]: each["slots"] for each in launch["buffers"] if len(each["name"]) == 1} == {
        "q": 1, "k": 3, "v": 3, "w": 3,
    }  # fmt: skip


@pytest.mark.parametrize("trips", [1, 5])
@pytest.mark.parametrize(
    "values",
    [
        {"depth": 1},
        {"load": "acquire:v load_v commit:v acquire:k load_k commit:k"},
        {"load": "acquire:k load_k commit:k acquire:v@2 load_v commit:v@2", "depth": 3},
    ],
)
def test_each_order_is_followed(check, rng, shown, values, trips):
    text = shown("two_gemms", **quoted(values))
    assert FOLLOWED in text
    assert ("load runs `load_v` 2 trips late" in text) == ("@2" in values.get("load", ""))
    check_two_gemms(check, rng, trips, **values)


def test_a_role_runs_its_statements_in_the_order_of_its_list(analyze):
    order = "load='acquire:v load_v commit:v acquire:k load_k commit:k'"
    cuda = analyze("ir", PROGRAMS, "--kernel", "two_gemms", "-D", order, "--pass", "cuda").out
    loads = cuda[cuda.index("// load") :]
    assert loads.index("(V_map") < loads.index("(K_map")


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"add": "wait:w wait:v release:v product release:w"}, "which both touch `v`"),
        ({"add": "wait:w wait:v release:v product release:w", "depth": 1}, "no hand-over orders"),
        ({"score": "acquire:w weigh commit:w wait:k scores release:k"}, "`weigh` would not find in `scores` what"),
        (
            {"score": "wait:k scores release:k", "add": "wait:v weigh product release:v"},
            "`weigh` would not find in `scores` what",
        ),
        ({"load": "acquire:k load_k commit:k acquire:v commit:v"}, "no role runs `load_v`"),
        ({"load": "acquire:k load_k commit:k acquire:v load_v"}, "`load` still holds `v`"),
        ({"score": "wait:k scores release:k@1 acquire:w weigh commit:w"}, "follows no `consumer_wait` of the same"),
        ({"add": "wait:w wait:v product release:v release:w wait:v release:v"}, "equally often"),
        (
            {"load": "acquire:k@3 load_k commit:k@3 acquire:v load_v commit:v"},
            "roles would wait for ever: `score` for `k`, `add` for `w`, `load` for `v`",
        ),
        ({"registers": (240, 240, 40)}, "the roles need 66560 registers, and the block has 64512"),
        ({"registers": (40, 168, 40)}, "`scores` needs at least 64 registers, and `score` has 40"),
        ({"score_warps": 3}, "a tile of 64x64 cannot be divided among 3 warps"),
        ({"score_warps": 5}, "have a name or warps in common"),
    ],
)
def test_a_schedule_that_cannot_be_followed_gives_way_to_the_usual_one(shown, values, reason):
    text = shown("two_gemms", **quoted(values))
    assert "`T.annotate_ws_schedule` is not followed" in text
    assert reason in text
    assert "1 producer warp" in text


def test_a_value_that_trips_pass_on_needs_a_single_slot(check, rng, shown):
    assert FOLLOWED in shown("running_sum")
    assert "`add` would not find in `total` what" in shown("running_sum", depth=2)
    x = rng.integers(-9, 9, (6, 128)).astype(np.float32)
    for depth in (1, 2):
        check("scripted:running_sum", [x, np.zeros_like(x)], {"Out": x.cumsum(0)}, tolerance=0, depth=depth)


@pytest.mark.parametrize("depth", [1, 2])
def test_a_value_that_outlasts_a_loop_needs_a_single_slot(check, rng, shown, depth):
    assert (FOLLOWED if depth == 1 else "`store` would not find in `bias` what") in shown("kept_across", depth=depth)
    x = rng.integers(-9, 9, (5, 128)).astype(np.float32)
    check("scripted:kept_across", [x, np.zeros(128, np.float32)], {"Out": x.sum(0) + 3}, tolerance=0, depth=depth)


def test_it_can_be_switched_off_and_needs_mbarriers(shown):
    assert "it is switched off" in shown("two_gemms", "--schedule", "asked-roles=0")
    assert "roles need sm_90 or later" in shown("two_gemms", "--target", "sm_80")


def test_a_warp_issues_the_gemms_of_tensor_memory(run, rng, shown):
    text = shown("tensor_memory", "--target", "sm_100a")
    assert FOLLOWED in text
    assert "columns 0 to 127, 2 stages" in text
    a, b = (rng.integers(-3, 4, (rows, 192)).astype(np.float16) for rows in (640, 64))
    result = run(
        "scripted:tensor_memory", [a, b, np.zeros((640, 64), np.float32)], "--target", "sm_100a", "--on", "sim"
    )
    assert "data-race" not in result.err
    assert (result.arrays["C"] == wide(a) @ wide(b).T).all()


@pytest.mark.parametrize("waits", [True, False])
def test_a_statement_must_wait_for_the_copies_that_it_starts(check, rng, shown, waits):
    assert (FOLLOWED if waits else "`load` starts copies that it does not wait for") in shown("raw_copies", waits=waits)
    x = rng.integers(-9, 9, (5, 512)).astype(np.float32)
    check("scripted:raw_copies", [x, np.zeros_like(x)], {"Out": x[:, ::-1]}, tolerance=0, waits=waits)
