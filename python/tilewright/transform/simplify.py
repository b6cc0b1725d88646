"""Every kernel is simplified when it is compiled. What these add is that a tensor it never touches is no parameter."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

from .. import _native
from ..modelled import module_getattr
from ..tracing import PrimFunc

_Values = ParamSpec("_Values")


def _read(plan: str) -> Any:
    import json

    return json.loads(plan)


def _is_dropped(parameter: dict[str, Any]) -> bool:
    return not parameter.get("isUsed", True)


class Pruned(PrimFunc):
    def compile(
        self, gpu: str | None = None, *, out_idx: int | Sequence[int] | None = None, **options: Any
    ) -> _native.Kernel:
        """`out_idx` counts the parameters that are left."""
        whole = super().compile(gpu, **options)
        if out_idx is None:
            return whole
        left = self._left_in(_read(whole.plan))
        indices = [out_idx] if isinstance(out_idx, int) else out_idx
        if not all(-len(left) <= index < len(left) for index in indices):
            raise ValueError(f"`out_idx` is {out_idx}, but `{self.name}` uses only {len(left)} parameters")
        return super().compile(gpu, out_idx=[left[index] for index in indices], **options)

    def agrees_on_outputs(self, plan: dict[str, Any], out_idx: int | Sequence[int] | None) -> bool:
        left, every = self._left_in(plan), range(len(self.inputs))
        indices = [out_idx] if isinstance(out_idx, int) else out_idx or ()
        # The plan keeps what that compiler took for an output, though it may be a tensor to drop.
        are_written = all(plan["parameters"][index]["isWritten"] for index in plan["results"])
        return are_written and all(-len(left) <= index < len(left) and left[index] == every[index] for index in indices)

    def _left_in(self, plan: dict[str, Any]) -> list[int]:
        declared = plan["parameters"][: len(self.inputs)]
        return [index for index, parameter in enumerate(declared) if not _is_dropped(parameter)]


def plan_of(func: PrimFunc, whole: str) -> str:
    """In the plan of a pruned function, the launcher makes up an empty tensor for each that was dropped."""
    if not isinstance(func, Pruned):
        return whole
    import json

    plan = _read(whole)
    for parameter in filter(_is_dropped, plan["parameters"]):
        parameter.update(kind="scratch", shape=[0], strideElements=[1])
    return json.dumps(plan)


def apply_simplify(stmt: PrimFunc, inline_let: bool = False) -> PrimFunc:
    if not isinstance(stmt, PrimFunc):
        raise TypeError(f"only a `@T.prim_func` can be simplified, but this is a {type(stmt).__name__}")
    pruned = copy.copy(stmt)
    pruned.__class__ = Pruned
    return pruned


def simplify_prim_func(func: Callable[_Values, PrimFunc]) -> Callable[_Values, PrimFunc]:
    """Decorates a factory."""

    @functools.wraps(func)
    def simplified(*args: _Values.args, **kwargs: _Values.kwargs) -> PrimFunc:
        return apply_simplify(func(*args, **kwargs))

    return simplified


__getattr__ = module_getattr(__name__)
