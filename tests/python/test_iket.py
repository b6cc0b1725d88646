"""Programs that use upstream's in-kernel tracer."""

import contextlib

import numpy as np
import pytest
import tilewright as tilelang
import tilewright.language as T
from tilewright.errors import TilewrightWarning
from tilewright.tools.cuda import iket


def test_a_traced_kernel_gives_its_result_and_says_that_nothing_is_recorded(tmp_path):
    with contextlib.ExitStack() as stack:
        with pytest.warns(TilewrightWarning, match="iket records nothing"):
            stack.enter_context(iket.session(output_dir=tmp_path / "traces"))

        @T.prim_func
        def double(X: T.Tensor((32,), T.int32), Y: T.Tensor((32,), T.int32)):
            with T.Kernel(1, threads=32), iket.range("all"):
                for i in T.Parallel(32):
                    iket.mark("each", payload=iket.payload(i, dtype="int32"))
                    Y[i] = X[i] * 2

        kernel = tilelang.compile(double, out_idx=-1)
        iket.output_path("double.cu").write_text(kernel.get_kernel_source())

    assert kernel(np.arange(32, dtype=np.int32)).tolist() == list(range(0, 64, 2))
    assert [path.name for path in (tmp_path / "traces").iterdir()] == ["double.cu"]
    assert iket.output_dir() is None
