"""`compile` and `par_compile`."""

import contextlib
import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Unpack, cast

from .. import device
from ..env import env
from ..errors import UnsupportedError, notify
from ..tracing import PrimFunc
from .kernel import JITKernel
from .options import Keywords, Options, freeze

# Programs that compile in their inner loop count on this.
_MOST_KEPT = 256
_kept: OrderedDict[Hashable, JITKernel] = OrderedDict()
_lock = threading.Lock()


def compile_here(func: PrimFunc, options: Options) -> JITKernel:
    """With our compiler, whatever comes of it."""
    key: Any = None
    if isinstance(func, PrimFunc) and env.is_cache_enabled():
        with contextlib.suppress(TypeError):
            card = device.card_for(options.target)
            settled = freeze(options._replace(target=card))
            key = func.key_for(card.name), func.name, type(func), func.function.__code__, env.checks(), settled
    with _lock:
        if key in _kept:
            _kept.move_to_end(key)
            return _kept[key]
    kernel = JITKernel(func, *options)
    with _lock:
        if key is not None:
            _kept[key] = kernel
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
    return kernel


def compile(
    func: PrimFunc,
    out_idx: int | Sequence[int] | None = None,
    execution_backend: str | None = None,
    target: object = None,
    target_host: object = None,
    verbose: bool | None = None,
    pass_configs: Mapping[str, object] | None = None,
    compile_flags: str | Sequence[str] | None = None,
) -> JITKernel:
    """Compiles a `@T.prim_func`. The parameters at `out_idx` are allocated and returned."""
    options = Options(out_idx, execution_backend, target, target_host, verbose, pass_configs, compile_flags)
    try:
        return compile_here(func, options)
    except UnsupportedError as reason:
        from .. import fallback

        return cast(JITKernel, fallback.compile(func, options, reason))


def in_parallel(
    jobs: Sequence[Callable[[], JITKernel]], num_workers: int | None, ignore_error: bool
) -> list[JITKernel | None]:
    from concurrent.futures import ThreadPoolExecutor

    from ..utils.device import get_available_cpu_count

    if num_workers is not None and num_workers <= 0:
        raise ValueError(f"num_workers must be positive, but is {num_workers}")
    kernels: list[JITKernel | None] = []
    pool = ThreadPoolExecutor(num_workers or get_available_cpu_count())
    try:
        for index, future in enumerate([pool.submit(job) for job in jobs]):
            error = future.exception() if ignore_error else None
            if error is not None:
                notify(f"kernel {index} did not compile:\n{error}")
            kernels.append(future.result() if error is None else None)
    finally:
        pool.shutdown(cancel_futures=True)
    return kernels


def par_compile(
    funcs: Iterable[PrimFunc],
    *args: Any,
    num_workers: int | None = None,
    ignore_error: bool = False,
    executor: str = "thread",
    **options: Unpack[Keywords],
) -> list[JITKernel | None]:
    """As `compile`, on threads whichever the executor. With `ignore_error`, a kernel that fails gives None."""
    jobs = [functools.partial(compile, func, *args, **options) for func in funcs]
    return in_parallel(jobs, num_workers, ignore_error)
