"""`lower`: a kernel's CUDA, with no cubin and no launcher."""

from typing import NamedTuple

from .. import device
from ..jit.kernel import build
from ..jit.options import Options
from ..launching import Launchable
from ..tracing import PrimFunc
from .param import KernelParam, params_of


class CompiledArtifact(NamedTuple):
    kernel_source: str
    params: list[KernelParam]


def lower(func: PrimFunc, target: object = None, target_host: object = None, **stages: bool) -> CompiledArtifact:
    built = build(func, device.card_for(target), Options(target=target))
    plan = Launchable(built.plan)
    return CompiledArtifact(built.source, params_of(plan.parameters, plan.results)[0])
