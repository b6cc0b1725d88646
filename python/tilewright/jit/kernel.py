"""A compiled kernel: callable on a GPU's tensors, or on the CPU's through the simulator."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import _native, arrays, device
from ..backend.target import Target
from ..bundles import matching
from ..engine.param import KernelParam, params_of
from ..env import env
from ..errors import KernelError, LaunchError, TilewrightError, notify
from ..files import write_file
from ..launching import Launchable
from ..tracing import PrimFunc
from ..transform.simplify import plan_of
from ..utils.tensor import TensorSupplyType
from .options import Options

if TYPE_CHECKING:
    from ..profiler import Profiler


def build(func: PrimFunc, card: device.Card, options: Options) -> _native.Kernel:
    """Takes a traced kernel through the passes and the checks."""
    if not isinstance(func, PrimFunc):
        raise TypeError(f"a kernel to compile must come from `@T.prim_func`, but this is a {type(func).__name__}")
    built = func.compile(
        card.name, out_idx=options.out_idx, pass_configs=options.pass_configs, compile_flags=options.compile_flags
    )
    level = env.checks()
    try:
        if level != "off":
            _native.check(built)
    except KernelError as mistake:
        if level == "error":
            mistake.add_note("To run it all the same, add `# tl: ignore[CODE]` there or set TILEWRIGHT_CHECKS=warn.")
            raise
        notify(f"\n{mistake}")
    return built


def assemble(built: _native.Kernel) -> bytes:
    find_nvrtc()
    _native.set_cache_folder(env.cache_folder())
    return built.assemble()


@functools.cache
def find_nvrtc() -> None:
    """With none in the usual places, NVIDIA's wheels anywhere on Python's path will do. PyTorch brings them."""
    if os.environ.get("TILEWRIGHT_CUDA_DIR"):
        return
    wheels = [os.path.abspath(os.path.join(folder, "nvidia")) for folder in sys.path]
    for folder in [None, *filter(os.path.isdir, wheels)]:
        if folder:
            os.environ["TILEWRIGHT_CUDA_DIR"] = folder
        with contextlib.suppress(TilewrightError):
            _native.nvrtc_version()
            return
    os.environ.pop("TILEWRIGHT_CUDA_DIR", None)


class JITKernel(Launchable):
    """Takes a `@T.prim_func` and then the arguments of `compile`."""

    latency: float | None = None
    config: dict[str, Any] | None = None
    ref_latency: float | None = None

    def __init__(self, func: PrimFunc, *args: Any, **kwargs: Any) -> None:
        self.options = Options(*args, **kwargs)
        self.card = device.card_for(self.options.target)
        self.prim_func = func
        found = matching.find(func, self.card, self.options) if isinstance(func, PrimFunc) else None
        self.bundle: str | None = found.bundle.path if found else None
        super().__init__(plan_of(func, found.plan if found else self._built.plan), found.cubin if found else None)
        self.function: Callable[..., Any] = func.function
        self.target = Target(self.card)
        self.pass_configs = self.options.pass_configs
        self.compile_flags = self.options.compile_flags
        self.execution_backend = self.options.execution_backend or "auto"
        # With no GPU the simulator runs it, and NVRTC would be wasted.
        if not os.environ.get("TILEWRIGHT_GPU") and device.current_device() != arrays.HOST:
            self.get_cubin()
        if (self.options.verbose or env.get_default_verbose()) and not found and self.warnings:
            print(self.warnings, file=sys.stderr)

    @functools.cached_property
    def _built(self) -> _native.Kernel:
        """A bundled kernel goes through the passes only to be simulated or looked into."""
        return build(self.prim_func, self.card, self.options)

    @classmethod
    def from_tilelang_function(cls, tilelang_func: PrimFunc, **kwargs: Any) -> "JITKernel":
        return cls(tilelang_func, **kwargs)

    def __repr__(self) -> str:
        return f"<JITKernel {self.name}({', '.join(each.name for each in self.passed)}) for {self.card.target}>"

    def __deepcopy__(self, memo: object) -> "JITKernel":
        """A module that holds a kernel can be copied, and the copies share it."""
        return self

    @property
    def warnings(self) -> str:
        """What the compiler and the checks said that stopped nothing, as `tl-analyze check` prints it."""
        return self._built.warnings

    @property
    def out_idx(self) -> list[int]:
        return params_of(self.parameters, self.results)[1]

    @property
    def params(self) -> list[KernelParam]:
        """What is passed and what is returned, in the order of the function's parameters."""
        return params_of(self.parameters, self.results)[0]

    @property
    def adapter(self) -> "JITKernel":
        """Upstream has an object between a kernel and its launcher, and programs reach through it."""
        return self

    func = torch_function = adapter

    def get_cubin(self) -> bytes:
        if self._cubin is None:
            self._cubin = assemble(self._built)
        return self._cubin

    def _image(self, index: int) -> bytes | Launchable:
        here, target = device.card_at(index), self.card.target
        if here.target != target and not device.names_card(self.options.target):
            return JITKernel(self.prim_func, *self.options._replace(target=Target(here)))
        wanted = device.find_card(target).capability
        if here.capability < wanted or (target.endswith("a") and here.capability != wanted):
            raise LaunchError(
                f"{self.name}: it was compiled for {target}, but its tensors are on cuda:{index}, which is the "
                f'{here.product} (sm_{here.capability}). Pass target="cuda -arch={here.target}"'
            )
        if here.capability // 10 == wanted // 10:
            return self.get_cubin()
        if self.bundle:
            return JITKernel(self.prim_func, *self.options._replace(target=Target(here)))
        return self._get_ptx().encode()

    def _simulate(self, slots: arrays.Sizes, spans: arrays.Sizes) -> None:
        if self.bundle and Launchable(plan_of(self.prim_func, self._built.plan)).parameters != self.parameters:
            raise LaunchError(f"{self.name}: its build in {self.bundle} is another compiler's, and runs only on a GPU")
        if said := _native.simulate(self._built, slots, spans, sys.stdout.write):
            notify(f"\n{said}")

    def get_profiler(self, tensor_supply_type: TensorSupplyType = TensorSupplyType.Auto) -> "Profiler":
        from ..profiler import Profiler

        return Profiler(self.params, self.out_idx, tensor_supply_type, self)

    def run_once(self, func: Callable[..., Any] | None = None) -> Any:
        return self.get_profiler().run_once(func)

    def update_tuner_result(self, latency: float, config: dict[str, Any], ref_latency: float | None) -> "JITKernel":
        self.latency, self.config, self.ref_latency = latency, config, ref_latency
        return self

    def get_tuner_result(self) -> dict[str, Any]:
        if self.latency is None:
            raise ValueError(f"{self.name} has not been tuned")
        return {"latency": self.latency, "config": self.config, "ref_latency": self.ref_latency}

    def get_kernel_source(self, kernel_only: bool = True) -> str:
        return self._built.source

    def get_host_source(self) -> str:
        """No host code is generated: the launcher reads this plan."""
        return self.plan

    kernel_source = property(get_kernel_source)
    host_source = property(get_host_source)

    def show_source(self, which: str = "kernel") -> None:
        if which not in ("kernel", "host", "both"):
            raise ValueError(f'`which` must be "kernel", "host" or "both", but is {which!r}')
        print(*[self.kernel_source] * (which != "host"), *[self.plan] * (which != "kernel"), sep="\n")

    def export_sources(self, kernel_path: str | None = None, host_path: str | None = None) -> None:
        if kernel_path is None and host_path is None:
            raise ValueError("give `kernel_path`, `host_path` or both")
        for path, text in ((kernel_path, self.kernel_source), (host_path, self.plan)):
            if path is not None:
                write_file(path, text)

    def _get_ptx(self, verbose: bool | None = None) -> str:
        assemble(self._built)
        return _native.ptx_of(self._built)

    def _get_sass(self, verbose: bool | None = None) -> str:
        assemble(self._built)
        return _native.sass_of(self._built)

    def show_ptx(self) -> None:
        print(self._get_ptx())

    def show_sass(self) -> None:
        print(self._get_sass())

    def export_ptx(self, path: str) -> None:
        write_file(path, self._get_ptx())

    def export_sass(self, path: str) -> None:
        write_file(path, self._get_sass())

    @property
    def resource_usage(self) -> dict[str, dict[str, int]]:
        """From ptxas, for each CUDA function: `n_regs`, and `n_spills` in bytes."""
        assemble(self._built)
        return _native.resources_of(self._built)

    @property
    def n_regs(self) -> int:
        return max(usage["n_regs"] for usage in self.resource_usage.values())

    @property
    def n_spills(self) -> int:
        return max(usage["n_spills"] for usage in self.resource_usage.values())
