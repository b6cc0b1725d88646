"""Python imports this as it starts, because `tl-analyze` has put its folder on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    places = [index for index, folder in enumerate(sys.path) if os.path.abspath(folder) == here]
    later = [folder for folder in sys.path[places[0] :] if os.path.abspath(folder) != here] if places else []
    # No TileLang runs on an older one, but a command may start it for something else.
    if sys.hexversion >= 0x030A0000:
        import tilewright_recorder

        tilewright_recorder.install()
    for index in reversed(places):
        del sys.path[index]
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if hidden and hidden.loader:
        module = importlib.util.module_from_spec(hidden)
        sys.modules["sitecustomize"] = module
        hidden.loader.exec_module(module)


_start()
