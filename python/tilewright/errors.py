"""What tracing and compiling raise. The text of each is the diagnostics, as `tl-analyze check` prints them."""

import sys
import warnings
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


class ArgumentError(TilewrightError, TypeError, ValueError):
    """A kernel was called with arguments that do not fit its parameters."""


class LaunchError(TilewrightError):
    """The driver refused a kernel, or there is no GPU for it."""


class BundleError(TilewrightError):
    """A bundle cannot be read, or it lacks a kernel that may not be compiled."""


class TilewrightWarning(UserWarning):
    """A finding that stops nothing, or a notice of something slow or unusual that was done for the caller."""


def notify(text: str) -> None:
    """Warns at the line of the program that led here."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in (__package__, "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, TilewrightWarning, stacklevel=level)
