"""Short kernels that lean on the language's rule that a block's threads take each statement together."""

import textwrap

import numpy as np
import pytest

HEADER = """\
import tilelang.language as T

@T.prim_func
def main(X: T.Tensor((64, 64), T.float32), Y: T.Tensor((64, 64), T.float32)):
    with T.Kernel(1, threads=128) as bx:
        tx = T.get_thread_binding()
        s = T.alloc_shared((64, 64), T.float32)
        f = T.alloc_fragment((64, 64), T.float32)
"""

# The kernel's body, and NumPy statements that do the same to Y, which starts as zeros.
CASES = {
    "fragment_as_a_private_scalar": (
        """
        g = T.alloc_fragment((1,), T.float32)
        g[0] = X[0, tx % 64]
        g[0] += tx
        Y[tx // 64, tx % 64] = g[0]
        """,
        "Y[:2] = X[0] + np.arange(128).reshape(2, 64)",
    ),
    "fragment_indexed_by_thread": (
        """
        T.copy(X, f)
        Y[tx // 64, tx % 64] = f[tx % 64, tx // 64]
        """,
        "Y[:2] = X.T[:2]",
    ),
    "fragment_elements_in_a_serial_loop": (
        """
        T.copy(X, f)
        for k in T.serial(5):
            f[k, 5] += f[k + 1, 7]
        T.copy(f, Y)
        """,
        "Y[:] = X; Y[:5, 5] += X[1:6, 7]",
    ),
    "slices_of_tensors": (
        """
        T.copy(X[0:32, :], Y[32:64, :])
        T.fill(Y[3:20, 5:9], 2)
        """,
        "Y[32:] = X[:32]; Y[3:20, 5:9] = 2",
    ),
    "extent_from_data": (
        """
        for i, j in T.Parallel(T.cast(X[0, 0], T.int32) + 37, 50):
            Y[i, j] = X[i, j] + 1
        """,
        "n = int(X[0, 0]) + 37; Y[:n, :50] = X[:n, :50] + 1",
    ),
    "view_of_another_dtype": (
        """
        T.copy(X, s)
        halves = T.view(s, (64, 128), T.int16)
        for i, j in T.Parallel(64, 64):
            Y[i, j] = halves[j, 2 * i + 1]
        """,
        "Y[:] = X.view(np.int16)[:, 1::2].T",
    ),
    "atomic_extremes": (
        """
        for i, j in T.Parallel(64, 64):
            T.atomic_max(Y[0, j], X[i, j] / 2)
            T.atomic_min(Y[1, j], X[i, j] / 2)
        """,
        "Y[0] = X.max(0) / 2; Y[1] = X.min(0) / 2",
    ),
    "replicated_iterations_update_once": (
        """
        sums = T.alloc_fragment((64,), T.float32)
        T.copy(X, f)
        T.reduce_sum(f, sums, dim=0)
        for i in T.Parallel(64):
            T.atomic_add(Y[0, i], sums[i])
            Y[1, i] += sums[i]
            sums[i] += 1
        T.copy(sums, Y[2, :])
        """,
        "Y[:3] = X.sum(0); Y[2] += 1",
    ),
    "while_on_a_shared_flag": (
        """
        count = T.alloc_shared((1,), T.int32)
        if tx == 0:
            count[0] = 0
        while count[0] < 3:
            Y[count[0], tx % 64] = 1
            if tx == 5:
                count[0] += 1
        """,
        "Y[:3] = 1",
    ),
    "pipeline_that_reads_what_it_wrote": (
        """
        T.copy(X, Y)
        T.sync_threads()
        for k in T.Pipelined(3, num_stages=2):
            T.copy(Y, s)
            for i, j in T.Parallel(64, 64):
                Y[i, j] = s[j, i] + j
            T.sync_threads()
        """,
        "j = np.arange(64); Y[:] = ((X.T + j).T + j).T + j",
    ),
    "last_slot_read_after_the_pipeline": (
        """
        for k in T.Pipelined(5, num_stages=3):
            T.copy(X[4 - k, 0], s)
            T.gemm(s, s, f, transpose_B=True, clear_accum=True)
        for i, j in T.Parallel(64, 64):
            Y[i, j] = f[i, j] + s[i, j]
        """,
        "Y[:] = X @ X.T + X",
    ),
}


@pytest.mark.parametrize(("body", "model"), CASES.values(), ids=CASES)
def test_corner(check, rng, tmp_path, body, model):
    path = tmp_path / "corner.py"
    path.write_text(HEADER + textwrap.indent(textwrap.dedent(body), " " * 8))
    x, zeros = rng.integers(-7, 8, (64, 64)).astype(np.float32), np.zeros((64, 64), np.float32)
    expected = zeros.copy()
    exec(model, {"np": np, "X": x, "Y": expected})
    check(path, [x, zeros], {"Y": expected}, tolerance=0)
