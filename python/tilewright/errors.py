"""What tracing and compiling raise. The text of each is the diagnostics, as `tl-analyze check` prints them."""

from typing import NamedTuple


class Finding(NamedTuple):
    code: str
    severity: str
    message: str
    file: str
    line: int
    column: int


class TilewrightError(RuntimeError):
    def __init__(self, text: str, findings: tuple[Finding, ...] = ()) -> None:
        super().__init__(text)
        self.findings = findings


class KernelError(TilewrightError):
    """The kernel has a mistake."""


class UnsupportedError(TilewrightError, NotImplementedError):
    """The kernel may be right, but uses something that Tilewright cannot compile."""
