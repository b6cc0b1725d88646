"""Makes small traced kernels, and reads their IR."""

import importlib.util
import re

import tilewright.language as T


def filled(work):
    """The IR of a kernel that stores what the plain function `work` makes of its input and the thread's index."""

    @T.prim_func
    def main(A: T.Tensor((32,), T.int32), B: T.Tensor((32,), T.int32)):
        with T.Kernel(1, threads=32):
            i = T.get_thread_binding()
            B[i] = work(A, i)

    return main.script()


def constants(prim):
    return [int(number) for number in re.findall(r"arith.constant (-?\d+) : i32", prim.script())]


def load(path, text):
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
