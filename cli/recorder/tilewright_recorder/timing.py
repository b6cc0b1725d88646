"""Tells the timer that `tl-analyze profile` loads into a program which source each launch comes from."""

import ctypes
import json

from . import sources
from .settings import settings


class Tagger:
    def __init__(self) -> None:
        # The CUDA driver loads the same library when it starts, so both see one copy.
        library = ctypes.PyDLL(settings.timer)
        self._register = library.tilewrightAddSource
        self._register.argtypes = [ctypes.c_char_p]
        self._set = library.tilewrightSetSource
        self._tags: dict[sources.Function, int] = {}

    def begin(self, function: sources.Function, compiler: str) -> bool:
        """Whatever this thread launches until `end` comes from that function."""
        if function not in self._tags:
            line = getattr(function.node, "lineno", 1)
            source = {"path": function.file.path, "line": line, "name": function.name, "compiler": compiler}
            self._tags[function] = self._register(json.dumps(source).encode())
        self._set(self._tags[function])
        return True

    def end(self) -> None:
        self._set(0)


def finish() -> None:
    ctypes.CDLL(settings.timer).tilewrightFinish()
