"""`@jit`: compiles a function once for each set of values that it is called with."""

import functools
import operator
import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack, cast, overload

from .. import device
from ..errors import UnsupportedError
from ..tracing import ConstSource, KernelFunction, PrimFunc
from .compiling import compile_here, in_parallel
from .kernel import JITKernel
from .options import Keywords, Options, freeze

if TYPE_CHECKING:
    import inspect

Split = Callable[..., tuple[tuple[Any, ...], tuple[Any, ...]]]


def make_split(function: KernelFunction, signature: "inspect.Signature") -> Split:
    """A function with an eager kernel's parameters. It gives the values that choose the code, and those to pass.

    It is generated because CPython binds arguments many times faster than `inspect` does.
    """
    roles = function.roles
    bare = [each.replace(annotation=each.empty, default=each.empty) for each in signature.parameters.values()]
    if not any(each.kind is each.VAR_KEYWORD for each in bare):
        import inspect

        bare.append(inspect.Parameter("_consts_", inspect.Parameter.VAR_KEYWORD))
    chosen, launched = [], []
    for each in bare:
        role = roles.get(each.name, "host")
        if each.kind is each.VAR_KEYWORD:
            chosen.append(f"*{each.name}.items()")
        elif role == "host":
            chosen += [each.name, f"{each.name}.__class__"]
        else:
            launched.append(each.name)
            chosen += [f"{each.name} is None"] * (role == "tensor")
    listed = signature.replace(parameters=bare, return_annotation=signature.empty)
    tuples = ", ".join("(" + "".join(f"{word}, " for word in words) + ")" for words in (chosen, launched))
    split = eval(f"lambda {str(listed)[1:-1]}: ({tuples})", {})
    split.__name__ = split.__qualname__ = function.function.__name__
    given = [each for each in signature.parameters.values() if each.default is not each.empty]
    split.__defaults__ = tuple(each.default for each in given if each.kind is not each.KEYWORD_ONLY)
    split.__kwdefaults__ = {each.name: each.default for each in given if each.kind is each.KEYWORD_ONLY}
    return cast(Split, split)


def make_reader(sources: Iterable[ConstSource], names: list[str]) -> Callable[[tuple[Any, ...]], Hashable]:
    """Reads from the values for a launch the sizes and strides that its `T.const` names stand for."""

    def stride(tensor: Any, axis: int) -> int:
        return int(tensor.stride(axis) if hasattr(tensor, "stride") else tensor.strides[axis] // tensor.itemsize)

    words = []
    for source in sources:
        tensor = f"values[{names.index(source.parameter)}]"
        words.append(f"stride({tensor}, {source.axis})" if source.is_stride else f"{tensor}.shape[{source.axis}]")
    return eval(f"lambda values: ({''.join(word + ', ' for word in words)})", {"stride": stride})  # type: ignore[no-any-return]


class Family:
    """The kernels of one eager function for one set of host values. They differ in their `T.const` sizes."""

    def __init__(self, traced: PrimFunc, names: list[str]) -> None:
        self.read = make_reader(traced.const_sources, names)
        self.kernels: dict[Hashable, Callable[..., Any]] = {}


class JITImpl:
    """Calling a factory of a `@T.prim_func` gives its kernel. Calling an eager function launches its kernel."""

    __name__: str

    def __init__(self, func: Callable[..., Any], options: Options, debug_root_path: str | None = None) -> None:
        if not callable(func):
            raise TypeError(f"`jit` takes a Python function, but got a {type(func).__name__}")
        functools.update_wrapper(self, func)
        self.func = func
        self.traceable = KernelFunction(func)
        self.options = options
        self.debug_root_path = debug_root_path
        self._kernels: dict[Hashable, Any] = {}
        self._families: dict[Hashable, Family] = {}

    def __getattr__(self, name: str) -> Any:
        if name in Options._fields:
            return getattr(self.options, name)
        raise AttributeError(f"a `jit` function has no attribute `{name}`")

    def with_pass_configs(self, more: Mapping[str, object] | None) -> "JITImpl":
        if not more:
            return self
        other = JITImpl(self.func, self.options.with_pass_configs(more), self.debug_root_path)
        other.traceable = self.traceable
        return other

    def __reduce__(self) -> str:
        """Like a function it is pickled by name, so it can be sent to another process."""
        return str(self.func.__qualname__)

    @functools.cached_property
    def is_eager(self) -> bool:
        return self.traceable.is_eager

    @property
    def mode(self) -> str:
        return "eager" if self.is_eager else "lazy"

    @functools.cached_property
    def signature(self) -> "inspect.Signature":
        import inspect

        return inspect.signature(self.func)

    @functools.cached_property
    def split(self) -> Split:
        return make_split(self.traceable, self.signature)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self.is_eager:
            key: Hashable = (args, *map(type, args), *kwargs.items(), *map(type, kwargs.values()))
            try:
                return self._kernels[key]
            except KeyError:
                pass
            except TypeError:
                key = freeze((args, kwargs))
            return self._kernels.get(key) or self._kernels.setdefault(key, self.compile(*args, **kwargs))
        chosen, launched = self.split(*args, **kwargs)
        try:
            family = self._families[chosen]
            kernel = family.kernels[family.read(launched)]
        except (LookupError, TypeError, AttributeError):
            kernel = None
        return (kernel or self._find_eager(args, kwargs))(*launched)

    def _find_eager(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Any]:
        chosen, launched = self.split(*args, **kwargs)
        try:
            hash(chosen)
        except TypeError:
            chosen = (freeze(chosen),)
        if chosen in self._kernels:
            # Upstream has this one, and chooses among its own.
            return lambda *_: self._kernels[chosen](*args, **kwargs)
        family = self._families.get(chosen)
        try:
            if family is not None:
                return family.kernels[family.read(launched)]
        except (LookupError, TypeError, AttributeError):
            pass  # Tracing says what is wrong with the arguments, if anything is.
        try:
            traced = self.get_tir(*args, **kwargs)
            kernel = self._finish(traced)
        except UnsupportedError as reason:
            from .. import fallback

            self._kernels[chosen] = fallback.jit(self.func, self.options, reason)
            return self._find_eager(args, kwargs)
        names = [name for name, role in self.traceable.roles.items() if role != "host"]
        family = self._families.setdefault(chosen, Family(traced, names))
        call: Callable[..., Any] = kernel
        if list(traced.inputs) != names:
            pick = [operator.itemgetter(names.index(name)) for name in traced.inputs]
            call = lambda *values: kernel(*(each(values) for each in pick))  # noqa: E731
        return family.kernels.setdefault(family.read(launched), call)

    def get_tir(self, *args: Any, **kwargs: Any) -> PrimFunc:
        """Traces and does not compile. An eager function may be given its `T.const` sizes in place of tensors."""
        return self.traceable.trace(args, kwargs, device.card_for(self.options.target).name)

    def _finish(self, traced: PrimFunc) -> JITKernel:
        kernel = compile_here(traced, self.options)
        if self.debug_root_path:
            kernel.export_sources(os.path.join(self.debug_root_path, f"tilelang_jit_kernel_{self.__name__}.c"))
        return kernel

    def compile(self, *args: Any, **kwargs: Any) -> JITKernel:
        """The kernel for these arguments, which are as `get_tir` takes them."""
        try:
            return self._finish(self.get_tir(*args, **kwargs))
        except UnsupportedError as reason:
            from .. import fallback

            return cast(JITKernel, fallback.jit(self.func, self.options, reason).compile(*args, **kwargs))

    def get_kernel_source(self, *args: Any, **kwargs: Any) -> str:
        return self.compile(*args, **kwargs).get_kernel_source()

    def par_compile(
        self,
        configs: Iterable[Mapping[str, Any] | tuple[Any, ...]],
        num_workers: int | None = None,
        ignore_error: bool = False,
        executor: str = "thread",
    ) -> list[JITKernel | None]:
        """A config is a dict of keywords, or a tuple of positional arguments."""
        jobs = []
        for config in configs:
            if not isinstance(config, Mapping | tuple):
                raise ValueError(f"a config must be a dict or a tuple, but one is a {type(config).__name__}")
            args, kwargs = (config, {}) if isinstance(config, tuple) else ((), config)
            jobs.append(functools.partial(self.compile, *args, **kwargs))
        return in_parallel(jobs, num_workers, ignore_error)


@overload
def jit(func: Callable[..., Any], *, debug_root_path: str | None = None, **options: Unpack[Keywords]) -> JITImpl: ...
@overload
def jit(
    func: None = None, *, debug_root_path: str | None = None, **options: Unpack[Keywords]
) -> Callable[[Callable[..., Any]], JITImpl]: ...
def jit(func: Callable[..., Any] | None = None, *, debug_root_path: str | None = None, **options: Any) -> Any:
    """Decorates a factory of a `@T.prim_func`, or a function whose own body is the kernel."""
    if unknown := [name for name in options if name not in Options._fields]:
        raise TypeError(f"`jit` has no option `{unknown[0]}`; it has {', '.join(Options._fields)}")
    decorate = functools.partial(JITImpl, options=Options(**options), debug_root_path=debug_root_path)
    return decorate if func is None else decorate(func)
