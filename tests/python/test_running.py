"""`python -m tilewright`, and the names that a TileLang program imports."""

import pytest
from python.programs import DOUBLE, run, write


def test_a_script_runs_unedited_with_its_arguments_and_exit_code(tmp_path):
    write(tmp_path, "my dir/é.py", DOUBLE, "import sys; print(__name__, sys.argv[1:], total(8)); sys.exit(7)")
    done = run(tmp_path, "-m", "tilewright", "my dir/é.py", "--gpu", "a b", expect=7)
    assert done.stdout == "__main__ ['--gpu', 'a b'] 16\n"


def test_a_file_may_import_it_under_the_other_name(tmp_path):
    renamed = DOUBLE.replace("import tilelang\n", "import tilewright as tilelang\n").replace(
        "tilelang.l", "tilewright.l"
    )
    write(tmp_path, "own.py", renamed, "import sys; print(total(4), 'tilelang' in sys.modules)")
    assert run(tmp_path, "own.py").stdout == "8 False\n"


def test_pytest_runs_under_xdist(tmp_path):
    write(
        tmp_path,
        "test_it.py",
        DOUBLE,
        """
        import pytest
        import tilelang.testing

        @pytest.mark.parametrize("size", [4, 8])
        def test_total(size):
            assert total(size) == 2 * size

        @tilelang.testing.requires_cuda
        @tilelang.testing.requires_cuda_compute_version_ge(9)
        def test_on_a_gpu():
            assert False
        """,
    )
    done = run(tmp_path, "-m", "tilewright", "-m", "pytest", "-n2", "-rs")
    assert "2 passed, 1 skipped" in done.stdout
    assert "it needs a CUDA GPU" in done.stdout


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_children_of_multiprocessing_have_it_too(tmp_path, method):
    main = f"""
        import multiprocessing
        if __name__ == "__main__":
            total(2)
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                print(pool.map(total, [2, 4]))
        """
    write(tmp_path, "pool.py", DOUBLE, main)
    assert run(tmp_path, "-m", "tilewright", "pool.py").stdout == "[4, 8]\n"


def test_a_command_passes_it_on_to_the_python_that_it_starts(tmp_path):
    write(tmp_path, "it.py", DOUBLE, "print(total(4))")
    code = "import subprocess, sys; subprocess.run([sys.executable, 'it.py'], check=True)"
    assert run(tmp_path, "-m", "tilewright", "-c", code).stdout == "8\n"
    assert "_startup" in run(tmp_path, "-m", "tilewright", "printenv", "PYTHONPATH").stdout


def test_it_wins_over_an_installed_tilelang_and_keeps_another_sitecustomize(tmp_path):
    write(tmp_path, "site/sitecustomize.py", "print('theirs ran')")
    write(tmp_path, "tilelang/__init__.py", "raise SystemExit('upstream was imported')")
    write(tmp_path, "it.py", "import sys; print('tilewright' in sys.modules)", DOUBLE, "print(total(4))")
    done = run(tmp_path, "-m", "tilewright", "it.py", path=[tmp_path / "site"])
    assert done.stdout.endswith("theirs ran\nFalse\n8\n")


def test_both_names_give_one_module_whatever_is_imported_first(tmp_path):
    code = """
        import tilelang.jit.adapter.nvrtc, tilelang.env, tvm
        import tilelang.profiler.bench
        from tilelang.autotuner import *
        from tilelang.carver.arch import driver
        from tilelang.contrib import nvcc
        from tilelang.utils.target import determine_target
        import tilewright, sys

        assert tilelang is tilewright and tilelang.profiler.bench is sys.modules["tilewright.profiler.bench"]
        assert callable(tilelang.jit) and tilelang.env.is_cache_enabled() and autotune is tilelang.autotune
        assert tilelang.PassConfigKey.TL_ENABLE_FAST_MATH == "tl.enable_fast_math"
        assert not {"torch", "numpy"} & set(sys.modules)
        print(driver.get_num_sms(), nvcc.get_target_compute_version(determine_target(return_object=True)))
        """
    write(tmp_path, "names.py", code)
    assert run(tmp_path, "-m", "tilewright", "names.py").stdout == "132 9.0\n"
    assert run(tmp_path, "-m", "tilewright", "--gpu=a100", "names.py").stdout == "108 8.0\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a script"),
        (["--fast", "it.py"], "there is no option --fast"),
        (["--gpu", "z80", "it.py"], "`z80` is neither a target"),
        (["--checks"], "--checks needs a value"),
    ],
)
def test_bad_usage(tmp_path, words, message):
    assert message in run(tmp_path, "-m", "tilewright", *words, expect=2).stderr
