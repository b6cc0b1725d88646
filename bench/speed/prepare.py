"""Finds the calls of upstream's cases and has upstream compile them, once. Importing this takes seconds.

A case's folder then holds `calls.json`, and for each call upstream's CUDA, its cubin, and a manifest as ours are.
"""

import json
import multiprocessing
import tempfile
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tilelang
import torch
from upstream_driver import building, cubins, launches
from upstream_driver.host_values import Descriptor, Of, callee_of
from upstream_driver.tracing import Program

from bench.cases import TARGET
from bench.ours import Compiler
from bench.speed import calls
from bench.speed.capture import capture
from bench.speed.cases import Case
from bench.speed.entries import CALLS, upstream_manifest


class Host(launches.Host):
    """Also knows the tensor maps of a convolution."""

    def evaluate(self, node: Any) -> None:
        if callee_of(node) != "tvm_call_packed" or node.args[0].value != "__tvm_tensormap_create_im2col":
            return super().evaluate(node)
        descriptor, data_type, rank, tensor, *rest = (self.values.of(each) for each in list(node.args)[1:])
        assert isinstance(descriptor, Descriptor)
        assert isinstance(tensor, Of)
        assert isinstance(rank, int)
        sizes, strides, steps = (rest[part * rank : (part + 1) * rank] for part in range(3))
        *corners, pixels, channels, _, swizzle, promotion, fill = rest[3 * rank :]
        assert isinstance(swizzle, int)
        descriptor.format = {"dataType": data_type, "l2Promotion": promotion, "outOfBoundsFill": fill}
        descriptor.map = {
            "parameter": tensor.index,
            "sizes": sizes,
            "strideBytes": strides[1:],
            "swizzleBytes": launches.SWIZZLE_BYTES[swizzle],
            "im2col": {"steps": steps, "corners": corners, "pixels": pixels, "channels": channels},
        }


def _compile(call: calls.Call, program: Program, compiler: Compiler, target: Any, manifest: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        plan = json.loads(compiler.build(call, [], Path(folder)).read_text())["plan"]
    lowered = building.lower(program, target)
    manifest.with_suffix(".cu").write_text(lowered.kernel_source)
    host = Host(program.function, lowered, plan["parameters"])
    host.play(host.body)
    cubin = building.assemble(lowered.kernel_source, program, target).cubin
    for launch in host.launches:
        cubins.check_parameters(cubin, launch["kernel"], launch.pop("argumentBytes"))
    manifest.with_suffix(".cubin").write_bytes(cubin)
    plan["variants"] = [{"preconditions": [], "launches": host.launches}]
    manifest.write_text(json.dumps({"plan": plan, "cubin": {"file": manifest.with_suffix(".cubin").name}}))


def _prepare(case: Case, compiler: Compiler, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        target = tilelang.tvm.target.Target({"kind": "cuda", "arch": TARGET})
        captured = capture(case, compiler.examples, target)
        calls.save(folder / CALLS, [call for call, _ in captured.calls], captured.runs)
        for index, (call, program) in enumerate(captured.calls):
            if not upstream_manifest(folder, index).exists():
                _compile(call, program, compiler, target, upstream_manifest(folder, index))
    except Exception as error:  # The other cases go on, and this one is reported as not built.
        (folder / "failure.txt").write_text(traceback.format_exc())
        print(f"{case.name}: {type(error).__name__}: {str(error).strip()[:300]}", flush=True)


def prepare(cases: Sequence[Case], compiler: Compiler, work: Path, jobs: int) -> None:
    tilelang.set_log_level("ERROR")
    torch.set_num_threads(1)
    with multiprocessing.get_context("fork").Pool(jobs, maxtasksperchild=1) as pool:
        pool.starmap(_prepare, [(case, compiler, work / case.name) for case in cases], chunksize=1)
