"""What is to be tuned, and what came of it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .. import device
from ..jit.kernel import JITKernel
from ..jit.options import Options
from ..tracing import PrimFunc
from ..utils.tensor import TensorSupplyType

Config = Mapping[str, Any]
# A config may have these for itself, beside the function's parameters.
PASS_CONFIGS = "pass_configs"


class Checking(NamedTuple):
    """Where the inputs come from, and what a result must match."""

    supply_type: TensorSupplyType = TensorSupplyType.Auto
    ref_prog: Callable[..., Any] | None = None
    supply_prog: Callable[..., Sequence[Any]] | None = None
    rtol: float = 1e-2
    atol: float = 1e-2
    max_mismatched_ratio: float = 0.01
    skip_check: bool = False
    manual_check_prog: Callable[[list[Any], list[Any]], object] | None = None


class Problem(NamedTuple):
    name: str
    trace: Callable[..., PrimFunc]  # Takes a config as keywords.
    configs: Sequence[Config]
    options: Options
    checking: Checking
    inputs: Sequence[Any] | None  # The caller's own, for every config.
    seconds: int  # That one compile or one run may take.

    def traced(self, config: Config) -> PrimFunc:
        return self.trace(**{name: value for name, value in config.items() if name != PASS_CONFIGS})

    def key_of(self, traced: PrimFunc) -> str:
        return traced.key_for(device.card_for(self.options.target).name)

    def options_for(self, config: Config) -> Options:
        return self.options.with_pass_configs(config.get(PASS_CONFIGS))


class Trial:
    """One config's row. Its status is ok, invalid, unsupported, crashed, wrong or differs."""

    def __init__(self, config: Config) -> None:
        self.config = dict(config)
        self.status = "ok"
        self.reason = ""
        self.time: int | None = None  # In nanoseconds, or in steps of the simulator.

    def __repr__(self) -> str:
        return f"{self.config}: {self.status}" + (f", {self.reason}" if self.reason else f", {self.time}")

    def drop(self, status: str, reason: object) -> None:
        self.status, self.reason = status, str(reason).strip()


class AutotuneResult(NamedTuple):
    """Latencies are in milliseconds, and NaN where there was no GPU to measure on."""

    kernel: JITKernel
    config: dict[str, Any] | None = None
    latency: float | None = None
    ref_latency: float | None = None
    trials: Sequence[Trial] = ()  # Empty where the winner was stored.

    @property
    def func(self) -> PrimFunc:
        return self.kernel.prim_func

    @property
    def libcode(self) -> str:
        return self.kernel.get_kernel_source()
