"""Makes `import tilelang`, and the `tvm` that comes with it, give this package."""

import importlib
import importlib.util
import os
import sys
from collections.abc import MutableMapping
from importlib.machinery import ModuleSpec
from types import ModuleType

ROOTS = {"tilelang": "tilewright", "tvm": "tilewright.tvm"}
STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_startup")


def own_name(name: str) -> str | None:
    root, dot, rest = name.partition(".")
    return ROOTS[root] + dot + rest if root in ROOTS else None


class Finder:
    """Both names of a module give one object, so there is one of each class and each cache."""

    resolves_tilelang = True

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        own = own_name(name)
        if own is None:
            return None
        try:
            module = importlib.import_module(own)
        except ModuleNotFoundError as error:
            if error.name != own:
                raise
            raise ModuleNotFoundError(f"Tilewright has no counterpart of TileLang's `{name}`", name=name) from None
        spec = ModuleSpec(name, self, origin=vars(module).get("__file__"), is_package=True)  # type: ignore[arg-type]
        spec.loader_state = module
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        assert placeholder.__spec__ is not None
        sys.modules[placeholder.__name__] = placeholder.__spec__.loader_state


finder = Finder()


def install() -> None:
    """From now on, in this process. It opens no driver, so the process may still fork."""
    if finder in sys.meta_path:
        return
    loaded = vars(sys.modules["tilelang"]) if "tilelang" in sys.modules else {}
    if loaded.get("__name__") == "tilelang" and "jit" in loaded:
        raise ImportError("upstream's tilelang is already imported: call tilewright.install() before that")
    sys.meta_path.insert(0, finder)
    # Importing a submodule sets it on its parent, where the function `jit` and the object `env` have these names.
    for name in ("tilelang", "tilelang.jit", "tilelang.env"):
        sys.modules[name] = sys.modules[str(own_name(name))]


def reach_children(environment: MutableMapping[str, str]) -> None:
    """Has every Python that starts with this environment do the same, when it first imports one of the names."""
    folders = [folder for folder in environment.get("PYTHONPATH", "").split(os.pathsep) if folder]
    if STARTUP not in folders:
        environment["PYTHONPATH"] = os.pathsep.join([STARTUP, *folders])
