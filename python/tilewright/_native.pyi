from typing import Any, final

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
    def compile(self, name: str, out_idx: object, pass_configs: object, compile_flags: object, /) -> Kernel: ...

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
