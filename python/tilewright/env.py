"""Settings of the process. Each starts from the environment, so child processes have it too."""

import os

_FALSE = ("", "0", "false", "no", "off")


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() not in _FALSE


class Environment:
    def __init__(self) -> None:
        self._is_cache_enabled = True
        self._cache_dir: str | None = None

    @property
    def TILELANG_CACHE_DIR(self) -> str:
        """Ours is the folder `tilewright` in it."""
        chosen = self._cache_dir or os.environ.get("TILELANG_CACHE_DIR")
        shared = os.environ.get("XDG_CACHE_HOME", "")
        return os.path.abspath(os.path.expanduser(chosen or (shared if os.path.isabs(shared) else "~/.cache")))

    @TILELANG_CACHE_DIR.setter
    def TILELANG_CACHE_DIR(self, folder: str | os.PathLike[str]) -> None:
        self._cache_dir = os.fspath(folder)

    def cache_folder(self) -> str | None:
        """None while the cache is off."""
        return os.path.join(self.TILELANG_CACHE_DIR, "tilewright") if self.is_cache_enabled() else None

    def is_cache_enabled(self) -> bool:
        return self._is_cache_enabled and not is_set("TILELANG_DISABLE_CACHE")

    def enable_cache(self) -> None:
        self._is_cache_enabled = True

    def disable_cache(self) -> None:
        self._is_cache_enabled = False

    def clear_cache(self) -> None:
        """Removes the cubins and the winners of `autotune`."""
        import shutil

        for part in ("cubins", "autotune"):
            shutil.rmtree(os.path.join(self.TILELANG_CACHE_DIR, "tilewright", part), ignore_errors=True)

    def is_autotune_cache_disabled(self) -> bool:
        return is_set("TILELANG_AUTO_TUNING_DISABLE_CACHE")

    def get_default_target(self) -> str:
        return os.environ.get("TILELANG_DEFAULT_TARGET") or "auto"

    def get_default_execution_backend(self) -> str:
        return os.environ.get("TILELANG_EXECUTION_BACKEND") or "auto"

    def get_default_verbose(self) -> bool:
        return is_set("TILELANG_VERBOSE")

    def checks(self) -> str:
        """What a proven mistake does."""
        level = os.environ.get("TILEWRIGHT_CHECKS") or "error"
        if level not in ("error", "warn", "off"):
            raise ValueError(f"TILEWRIGHT_CHECKS must be error, warn or off, but is `{level}`")
        return level

    def falls_back(self) -> bool:
        return is_set("TILEWRIGHT_FALLBACK")


env = Environment()
enable_cache = env.enable_cache
disable_cache = env.disable_cache
is_cache_enabled = env.is_cache_enabled
clear_cache = env.clear_cache


class CacheState:
    enable = staticmethod(enable_cache)
    disable = staticmethod(disable_cache)
    is_enabled = staticmethod(is_cache_enabled)
