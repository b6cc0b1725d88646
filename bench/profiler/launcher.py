"""Checks built examples of ours against PyTorch, then launches each for NVIDIA's tools to watch.

Usage: python3 -m bench.profiler.launcher PASSES MANIFEST...
With no passes, the kernel is launched once on a tensor that has lost its memory.
"""

import functools
import importlib
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

MAX_ROW_ERROR = 3e-3
REFERENCES: dict[str, Callable[..., torch.Tensor]] = {
    "gemm": torch.matmul,
    "flash_attention": torch.nn.functional.scaled_dot_product_attention,
    "softmax": lambda x: torch.softmax(x, dim=-1),
    "rms_norm": lambda x, weight: torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-6),
}
TOKENS = 16384
WARM_UP_PASSES = 5
REST_SECONDS = 0.2


def main(manifest: Path, passes: int) -> None:
    sys.path.insert(0, str(manifest.parent))
    export = importlib.import_module(manifest.name.replace(".manifest.json", "_torch"))
    plan = export.MANIFEST["plan"]
    shapes = [
        [size if isinstance(size, int) else TOKENS for size in parameter["shape"]]
        for parameter in plan["parameters"]
        if parameter["kind"] == "input"
    ]
    inputs = [torch.randn(shape, dtype=torch.float16, device="cuda") for shape in shapes]
    kernel = functools.partial(export.op, *inputs)
    if passes == 0:
        inputs[0].untyped_storage().resize_(0)
        kernel()
        torch.cuda.synchronize()
        return

    wanted = REFERENCES[plan["name"]](*(tensor.float() for tensor in inputs))
    error = ((kernel().float() - wanted).norm(dim=-1) / wanted.norm(dim=-1)).max().item()
    if not error <= MAX_ROW_ERROR:
        sys.exit(f"{plan['name']} is wrong: a row's relative error is {error}")

    time.sleep(REST_SECONDS)
    for _ in range(WARM_UP_PASSES):
        kernel()
    with torch.cuda.profiler.profile():
        for _ in range(passes):
            kernel()
        torch.cuda.synchronize()


if __name__ == "__main__":
    for path in sys.argv[2:]:
        main(Path(path), int(sys.argv[1]))
