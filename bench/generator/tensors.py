"""Statements that move tiles between a block and global memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.generator.builder import MOST_TRIPS, SMALL_TYPES, Builder
from bench.generator.program import Buffer, Shape, listed

COMBINERS = {"+=": "np.add", "atomic_add": "np.add", "atomic_max": "np.maximum", "atomic_min": "np.minimum"}


@dataclass
class Window:
    """A tile's place in a tensor. The tensor may have one more axis than the tile, with a fixed index."""

    tensor: Buffer
    corner: list[str]
    shape: Shape
    extra_axis: int | None = None

    def _subscript(self, indices: Sequence[str]) -> str:
        indices = list(indices)
        if self.extra_axis is not None:
            indices.insert(self.extra_axis, "1")
        return f"{self.tensor.name}[{listed(indices)}]"

    def region(self, as_point: bool) -> str:
        if as_point and not self.extra_axis:
            return self._subscript(self.corner)
        return self._subscript([f"{at}:{at} + {size}" for at, size in zip(self.corner, self.shape, strict=True)])

    def element(self) -> str:
        return self._subscript([f"{at} + {index}" for at, index in zip(self.corner, "ij", strict=False)])

    def model(self) -> str:
        """The first arguments of `gather` and `scatter`."""
        return f"{self._subscript([':'] * len(self.shape))}, [{listed(self.corner)}]"


def choose_window(
    b: Builder, shape: Shape, dtype: str, shifts: Sequence[int], by_block: bool = True, aligned: bool = False
) -> Window:
    """A place in a new tensor that differs for each iteration, and block. The tensor is often cut short.

    With `aligned`, the tensor's rows suit TMA.
    """
    corner, counts = ["0"] * len(shape), [1] * len(shape)
    for variable, count in [("bx", b.blocks)] * by_block + [(name, MOST_TRIPS + 1) for name in b.counters]:
        axis = b.random.randrange(len(shape))
        corner[axis] = f"{variable} * {counts[axis] * shape[axis]} + {corner[axis]}"
        counts[axis] *= count
    for axis, start in enumerate(corner):
        shift = b.random.choice(shifts)
        # An index that is always negative would count from the end, and a constant one is not checked.
        if shift < 0 and not ("bx" in start and b.blocks > 1 and -shift <= shape[axis] - 2):
            shift = 0
        corner[axis] = f"{start} + {shift if shift < shape[axis] // 2 else 0}".replace(" + 0", "")

    cuts = [0, 0, 16] if aligned or b.is_tidy else [0, 0, 0, 0, 1, 3, 8, 8]
    sizes = [size * count for size, count in zip(shape, counts, strict=True)]
    sizes = [size - b.random.choice([cut for cut in cuts if cut <= size // 2]) for size in sizes]
    extra_axis = b.random.randrange(len(shape)) if b.chance(0.15) else None
    if extra_axis is not None:
        sizes.insert(extra_axis, 3)
    dynamic_axes = [axis for axis in range(len(sizes) - aligned) if b.chance(0.04 if b.is_tidy else 0.15)]
    tensor = Buffer(f"X{len(b.program.tensors)}", tuple(sizes), dtype, "global", dynamic_axes=dynamic_axes)
    b.program.tensors.append(tensor)
    return Window(tensor, corner, shape, extra_axis)


def load(b: Builder, buffer: Buffer) -> None:
    outside = 0
    earlier = [tensor for tensor in b.earlier if len(tensor.shape) == len(buffer.shape)]
    if earlier and b.chance(0.4):
        window = Window(b.random.choice(earlier), ["bx"] * len(buffer.shape), buffer.shape)
    else:
        dtype = buffer.dtype if b.chance(0.85) else b.random.choice(SMALL_TYPES)
        window = choose_window(b, buffer.shape, dtype, [0] * 12 + [1, 4, 8, -2, -16], b.loads_own_tile())
        if b.chance(0.05):
            outside = b.random.choice([-7, 3])
            b.declarations.append(f"T.annotate_safe_value({{{window.tensor.name}: {outside}}})")
    model = f"{buffer.name}[...] = gather({window.model()}, {buffer.shape}, {outside})"
    if b.chance(0.9):
        b.emit(f"T.copy({window.region(b.chance(0.7))}, {buffer.name})", model)
    else:
        indices = listed("ij"[: len(buffer.shape)])
        b.emit(f"for {indices} in T.Parallel({listed(buffer.shape)}):", model)
        b.emit(f"    {buffer.name}[{indices}] = {window.element()}")
    b.written(buffer)


def store(b: Builder, buffer: Buffer) -> None:
    how = b.random.choice(["copy"] * 12 + ["=", "+=", "atomic_add"] * 2 + ["atomic_max", "atomic_min"])
    is_atomic = how.startswith("atomic")
    dtype = buffer.dtype if buffer.wide or b.chance(0.7) else b.random.choice(SMALL_TYPES)
    # An integer plus an fp8 value is computed in fp8, which does not hold every such sum.
    if (is_atomic and dtype != "int32") or (how == "+=" and "float8" in dtype + buffer.dtype):
        dtype = "float32"
    # Blocks may meet only in atomics.
    by_block = not is_atomic or b.chance(0.5)
    window = choose_window(b, buffer.shape, dtype, [0] * 12 + [1, 8, -2, -8], by_block)
    window.tensor.wide = buffer.wide or how in COMBINERS
    model = f"scatter({window.model()}, {buffer.name}, {COMBINERS.get(how)})"

    indices = listed("ij"[: len(buffer.shape)])
    region, value = window.region(b.chance(0.7)), f"{buffer.name}[{indices}]"
    if is_atomic:
        b.count("atomics")
    if how == "copy":
        b.emit(f"T.copy({buffer.name}, {region})", model)
    elif is_atomic and b.chance(0.5):
        b.emit(f"T.{how}({region}, {buffer.name})", model)
    else:
        b.emit(f"for {indices} in T.Parallel({listed(buffer.shape)}):", model)
        b.emit(f"    T.{how}({window.element()}, {value})" if is_atomic else f"    {window.element()} {how} {value}")
