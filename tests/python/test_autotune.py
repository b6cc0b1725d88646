"""`autotune` with no GPU, where the simulator runs the trials and its steps rank them."""

import json
import os
import signal

import numpy as np
import pytest
import tilewright
import tilewright.language as T
from tilewright.autotuner import AutoTuner, autotune, search, set_autotune_inputs


@pytest.fixture(autouse=True)
def on_the_simulator(tmp_path, monkeypatch):
    monkeypatch.setenv("TILELANG_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(tilewright.device, "current_device", lambda: -1)


def factory(passes=1, factor=2, limit=9, threads=32):
    """More passes take more steps."""

    @T.prim_func
    def scale(x: T.Tensor((64,), "float32"), y: T.Tensor((64,), "float32")):
        with T.Kernel(1, threads=threads):
            for _ in T.serial(passes):
                for i in T.Parallel(64):
                    T.device_assert(x[i] < limit)
                    y[i] = x[i] * factor

    return scale


def tune(configs, **checking):
    return AutoTuner.from_kernel(factory, configs).set_compile_args(out_idx=[-1]).set_profile_args(**checking).run()


def statuses(result):
    return [trial.status for trial in result.trials]


def test_the_fastest_config_that_is_right_wins_and_each_failure_marks_only_its_row():
    configs = [{"passes": 9}, {"factor": 3}, {"limit": -9}, {"threads": 4096}, {"passes": 3}]
    result = tune(configs, ref_prog=lambda x: x * 2)
    assert statuses(result) == ["ok", "wrong", "crashed", "invalid", "ok"]
    assert [trial.time is None for trial in result.trials] == [False, True, True, True, False]
    assert result.config == result.kernel.config == {"passes": 3}
    assert result.kernel(np.ones(64, np.float32)).sum() == 128


def test_a_compile_that_dies_marks_only_its_row(monkeypatch):
    build, parent = search.build, os.getpid()

    def dying(func, card, options):
        if options.pass_configs and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return build(func, card, options)

    monkeypatch.setattr(search, "build", dying)
    result = tune([{"pass_configs": {"tl.enable_fast_math": True}}, {"passes": 2}])
    assert statuses(result) == ["crashed", "ok"]
    assert "SIGKILL" in result.trials[0].reason


def test_with_no_reference_the_most_configs_say_what_is_right():
    result = tune([{"factor": 3}, {"passes": 2}, {"passes": 3}])
    assert (statuses(result), result.config) == (["differs", "ok", "ok"], {"passes": 2})
    with pytest.warns(tilewright.TilewrightWarning, match="its results depend on the config"):
        assert tune([{"factor": 3}, {"passes": 2}]).config == {"factor": 3}


def test_where_no_config_is_left_the_error_says_why():
    with pytest.raises(tilewright.TilewrightError, match=r"(?s)2 configs, 1 wrong, 1 invalid.*elements differ.*4096"):
        tune([{"factor": 3}, {"threads": 4096}], ref_prog=lambda x: x * 2)
    with pytest.raises(ValueError, match="a config has pases, which `factory` does not take"):
        tune([{"pases": 1}])


def test_a_winner_is_stored_and_a_damaged_or_stale_one_is_tuned_again(tmp_path):
    configs = {"passes": [4, 2]}
    assert len(tune(configs).trials) == 2
    again = tune(configs)
    assert (again.config, again.trials) == ({"passes": 2}, [])
    [path] = tmp_path.rglob("*.json")
    stored = json.loads(path.read_text())
    assert stored == stored | {"version": 2, "config": 1, "latency": None, "ref_latency": None}
    for text in (
        "{",
        "[]",
        *(json.dumps(stored | change) for change in ({"config": 0}, {"latency": 1.0}, {"version": 3})),
    ):
        path.write_text(text)
        assert len(tune(configs).trials) == 2


def test_the_decorator_tunes_once_and_yields_to_a_value_that_is_passed(capsys):
    tuned = autotune(configs=lambda **values: [{"passes": 5}, {"passes": 2}])(tilewright.jit(factory, out_idx=-1))
    assert tuned(factor=4) is tuned(factor=4)
    assert tuned(factor=4).config == {"passes": 2}
    assert tuned(passes=7)(np.ones(64, np.float32))[0] == 2
    assert capsys.readouterr().err.count("tuned factory (2 configs): {'passes': 2}") == 1


def test_an_eager_function_is_tuned_on_copies_of_its_own_arguments():
    @autotune(configs={"threads": [1, 32]})
    @tilewright.jit
    def add(x, amount: T.int32, threads=32):
        size = T.const("size")
        x: T.Tensor((size,), "int32")
        with T.Kernel(1, threads=threads):
            for i in T.Parallel(size):
                x[i] += amount

    x = np.zeros(256, np.int32)
    add(x, 3)
    add(x, 4)
    assert x.tolist() == [7] * 256
    with set_autotune_inputs(np.zeros(512, np.int32), 1):
        assert add.compile(size=512).config == {"threads": 32}
