from collections.abc import Callable
from typing import Any, TypeAlias, final

def apply(
    operation: str, operands: tuple[object, ...], keywords: dict[str, object], /
) -> tuple[Any, tuple[tuple[object, tuple[int, ...]], ...]]:
    """The result, and each `Value` in it that is new, with the indices that lead to it."""

def language_names() -> tuple[str, ...]: ...
def card_of(name: str, /) -> str:
    """The card of this name, or the default card of this target."""

@final
class Definition:
    """A `def` in a file."""

    @property
    def parameters(self) -> tuple[tuple[str, bool, str | None], ...]:
        """Each one's name, whether its annotation is spelt as a tensor's, and the one that the body gives it."""
    @property
    def is_eager(self) -> bool: ...
    @property
    def source(self) -> str: ...

def parse(path: str, text: str, /) -> tuple[tuple[str, int, int, Definition], ...]:
    """Each `def`, with its name and the lines from its first decorator to its name."""

@final
class Trace:
    @property
    def ir(self) -> str: ...
    @property
    def signature(self) -> str:
        """A launch plan with no launches, as JSON."""
    @property
    def options(self) -> tuple[list[int], dict[str, object], list[str]]:
        """The outputs, pass configs and compile flags that the body gives."""
    def compile(self, name: str, out_idx: object, pass_configs: object, compile_flags: object, /) -> Kernel: ...
    def identify(
        self, name: str, out_idx: object, pass_configs: object, compile_flags: object, /
    ) -> tuple[str, tuple[tuple[str, str], ...]]:
        """Its key in a bundle, and the path and SHA-256 of each header that it may include."""

def trace(
    description: tuple[Any, ...],
    values: dict[str, object],
    annotations: dict[str, object],
    consts: dict[str, Any],
    is_eager: bool,
    gpu: str,
    /,
) -> tuple[Trace | None, tuple[tuple[str, str, bool, int, int], ...], BaseException | None]:
    """The trace, or else the `T.const`s that lack a value (see `WantedConst`) and what went wrong."""

@final
class Kernel:
    """A compiled kernel, from `PrimFunc.compile`."""

    @property
    def name(self) -> str: ...
    @property
    def gpu(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def plan(self) -> str:
        """The launch plan as JSON. It has the parameters, and which of them are returned."""
    @property
    def source(self) -> str:
        """The CUDA."""
    @property
    def warnings(self) -> str:
        """As `tl-analyze check` prints them. Empty if there are none."""
    def assemble(self) -> bytes:
        """The cubin, from the disk's cache or else from NVRTC. Other threads run meanwhile."""

def check(kernel: Kernel, /) -> None:
    """Runs the checks, and raises if they prove a mistake."""

def thread_ir_of(kernel: Kernel, /) -> str: ...

# These three take a kernel that has been assembled.
def ptx_of(kernel: Kernel, /) -> str: ...
def sass_of(kernel: Kernel, /) -> str: ...
def resources_of(kernel: Kernel, /) -> dict[str, dict[str, int]]: ...
def nvrtc_version() -> str: ...
def set_cache_folder(folder: str | None, /) -> None:
    """None switches the cache of cubins off."""

_Numbers: TypeAlias = tuple[int, ...]

def simulate(kernel: Kernel, slots: _Numbers, spans: _Numbers, write: Callable[[str], object], /) -> str:
    """Takes what the launcher gives `_simulate`. `write` gets what the kernel prints. Gives its warnings."""

def in_workshop(work: Callable[[int], bytes], pieces: int, places: int, seconds: int, /) -> list[bytes | str]:
    """Does each piece in a forked process, on all cores if `places` is 0. A string says why a piece has no answer."""

# A plan, its cubin, its PTX and its thread IR, and then what the launcher gives `_simulate`.
_Call: TypeAlias = tuple[tuple[str, bytes, str, str], _Numbers, _Numbers]

@final
class Bench:
    """A `tl-runner`. A kernel that faults or hangs raises `KernelError`, and the next call has a new process."""

    def run(self, call: _Call, /) -> None:
        """Copies the results into the call's tensors."""
    def time(self, call: _Call, /) -> int: ...
    def contest(self, calls: list[_Call], /) -> list[int | str]:
        """The time of each in alternating turns, or why it dropped out."""

def open_bench(runner: str, simulated_card: str, seconds: int, /) -> Bench: ...
def disagreement(got: _Call, wanted: _Call, /) -> str | None:
    """How the results of two calls differ, if they do."""
