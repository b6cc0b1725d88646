"""`python -m tilewright` puts this folder on PYTHONPATH, so every Python below it runs this file as it starts.

It loads nothing until the program imports TileLang, and then runs whichever `sitecustomize` it hides.
"""

import importlib.machinery
import importlib.util
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


class _FirstImport:
    resolves_tilelang = True

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> "importlib.machinery.ModuleSpec | None":
        if name == "tilewright":
            return importlib.machinery.PathFinder.find_spec(name, [os.path.dirname(os.path.dirname(_HERE))])
        if name not in ("tilelang", "tvm"):
            return None
        from tilewright import aliasing

        sys.meta_path.remove(self)
        aliasing.install()
        # Were the name in sys.modules on return, the import would go by that module's own spec and run it again.
        sys.modules.pop(name, None)
        return aliasing.finder.find_spec(name)


def _run_hidden() -> None:
    folders = [os.path.abspath(folder) for folder in sys.path]
    later = folders[folders.index(_HERE) + 1 :] if _HERE in folders else []
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", [folder for folder in later if folder != _HERE])
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, _FirstImport())
_run_hidden()
