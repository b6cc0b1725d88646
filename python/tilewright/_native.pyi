from typing import final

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
        """The launch plan as JSON. Its signature has the parameters, and which of them are returned."""
    @property
    def source(self) -> str:
        """The CUDA."""
    @property
    def warnings(self) -> str:
        """As `tl-analyze check` prints them. Empty if there are none."""
    def assemble(self) -> bytes:
        """The cubin, from the disk's cache or else from NVRTC. Other threads run meanwhile."""
