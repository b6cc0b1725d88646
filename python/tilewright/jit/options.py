"""What `jit` and `compile` take besides the kernel."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, TypedDict


class Keywords(TypedDict, total=False):
    out_idx: int | Sequence[int] | None
    execution_backend: str | None
    target: object
    target_host: object
    verbose: bool | None
    pass_configs: Mapping[str, object] | None
    compile_flags: str | Sequence[str] | None


class Options(NamedTuple):
    """In the order of `compile`'s parameters. There is one launcher, so the backend and the host change nothing."""

    out_idx: int | Sequence[int] | None = None
    execution_backend: str | None = None
    target: object = None
    target_host: object = None
    verbose: bool | None = None
    pass_configs: Mapping[str, object] | None = None
    compile_flags: str | Sequence[str] | None = None

    def with_pass_configs(self, more: Mapping[str, object] | None) -> "Options":
        return self._replace(pass_configs={**(self.pass_configs or {}), **more}) if more else self


def freeze(value: object) -> Hashable:
    """A key that stands for a value as it is now. 1, 1.0 and True differ, as they do in a kernel."""
    if isinstance(value, list | tuple):
        return type(value), *map(freeze, value)
    if isinstance(value, Mapping):
        return type(value), *((key, freeze(item)) for key, item in value.items())
    if isinstance(value, set):
        return set, frozenset(value)
    if isinstance(value, Hashable):
        return type(value), value
    if hasattr(value, "__dataclass_fields__"):
        return type(value), *(freeze(getattr(value, name)) for name in value.__dataclass_fields__)
    raise TypeError(
        f"a value of type {type(value).__name__} cannot choose a compiled kernel, since it is not hashable; "
        "pass a number, a string, a tuple or a frozen dataclass"
    )
