"""Small kernels that tests edit."""

SCALE = """\
import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[1])
def scale(M=256, N=128, rows=8, gain=0.5, dtype="float32"):
    @T.prim_func
    def main(X: T.Tensor((M, N), dtype), Y: T.Tensor((M, N), dtype)):
        with T.Kernel(M // rows, threads=128) as block:
            tile = T.alloc_shared((rows, N), dtype)
            T.copy(X[block * rows, 0], tile)
            for i, j in T.Parallel(rows, N):
                Y[block * rows + i, j] = tile[i, j] * gain

    return main
"""
DEF_LINE, LAUNCH_LINE, BUFFER_LINE, COPY_LINE, STORE_LINE = 6, 9, 10, 11, 13

MISSPELT = SCALE.replace("* gain", "* gian")
WITHOUT_VALUES = SCALE.replace("M=256, N=128", "M, N")
TWO_KERNELS = SCALE + "\n\n" + SCALE.split("\n\n\n")[1].replace("def scale", "def halve")

MACROS = """\
import tilelang.language as T


@T.macro
def load(X, tile, row):
    T.copy(X[row, 0], tile)
"""
USES_MACRO = SCALE.replace("as T\n\n", "as T\nfrom macros import load\n").replace(
    "T.copy(X[block * rows, 0], tile)", "load(X, tile, block * rows)"
)
