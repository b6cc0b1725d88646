"""The fallback, to a stand-in for upstream that only notes what it is given."""

import pytest
from python.programs import run, write

PROGRAM = """
    import dataclasses
    import numpy as np
    import tilelang
    import tilelang.language as T
    from tilelang.language import dynamic

    ROWS = dynamic("rows") + 1

    @dataclasses.dataclass(frozen=True)
    class Shape:
        dtype: object

        def wide(self):
            return T.float64

    @T.macro
    def step():
        return T.something

    @tilelang.jit(out_idx=-1, pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
    def make(shape, is_supported):
        if "stand-in" in T.__doc__:
            return [ROWS, shape.dtype, shape.wide(), step]

        @T.prim_func
        def kernel(y: T.Tensor((1,), "int32")):
            with T.Kernel(1, threads=1):
                y[0] = 5 if is_supported else T.tvm_mma_sync()
        return kernel

    print(make(Shape(T.int8), True)())
    print(make(Shape(T.int8), False)())
    import tilelang.language as after
    print(after is T, make(Shape(T.int16), True)())
"""


@pytest.fixture
def upstream(tmp_path):
    write(tmp_path, "it.py", PROGRAM)
    write(
        tmp_path,
        "site/tilelang/__init__.py",
        """
        import enum, types
        __version__ = "9.9"
        PassConfigKey = enum.Enum("PassConfigKey", {"TL_ENABLE_FAST_MATH": "fast"})

        class Kernel(list):
            def __call__(self):
                import tilelang.language as own
                return [*self, own.float64]

        def jit(**options):
            compile = lambda function: lambda *args: Kernel([*function(*args), options])
            return lambda function: types.SimpleNamespace(compile=compile(function))
        Kernel.__module__ = "tilelang.jit"
        """,
    )
    write(
        tmp_path,
        "site/tilelang/language.py",
        """
        __doc__ = "stand-in"
        float64, something = "their float64", "their thing"
        dtype = "their {}".format
        dynamic = lambda name: 100
        macro = lambda function: "a macro of " + function()
        """,
    )
    return [tmp_path / "site"]


def test_only_the_unsupported_kernel_goes_to_upstream_with_upstreams_own_values(tmp_path, upstream):
    done = run(tmp_path, "-m", "tilewright", "--fallback", "it.py", path=upstream)
    given = "101, 'their int8', 'their float64', 'a macro of their thing'"
    options = "{'out_idx': -1, 'pass_configs': {<PassConfigKey.TL_ENABLE_FAST_MATH: 'fast'>: True}}"
    assert done.stdout.splitlines() == ["[5]", f"[{given}, {options}, 'their float64']", "True [5]"]
    assert done.stderr.count("`make` falls back to upstream TileLang 9.9") == 1
    assert "T.tvm_mma_sync" in done.stderr


def test_nothing_falls_back_unasked(tmp_path, upstream):
    done = run(tmp_path, "-m", "tilewright", "it.py", path=upstream, expect=1)
    assert "UnsupportedError" in done.stderr
    assert "set TILEWRIGHT_FALLBACK=1" in done.stderr


def test_an_upstream_that_does_not_import_is_named(tmp_path, upstream):
    write(tmp_path, "site/tilelang/__init__.py", "import not_installed")
    done = run(tmp_path, "-m", "tilewright", "--fallback", "it.py", path=upstream, expect=1)
    assert "upstream TileLang does not import here: No module named 'not_installed'" in done.stderr
