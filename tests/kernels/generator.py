"""Writes random valid kernels, each with a NumPy program that means the same.

Every value is a small integer, which each dtype holds exactly, so results must be equal whatever order the compiler
chooses. A seed always gives the same kernel.
"""

import contextlib
import math
import random
from dataclasses import dataclass

import numpy as np
from kernels.numerics import dtype_of

SMALL_TYPES = ["float16", "float16", "bfloat16", "float32", "float32", "int8", "int32"]
GEMM_TYPES = ["float16", "float16", "float16", "bfloat16", "float32", "int8"]
THREADS = [32, 64, 96, 128, 128, 128, 128, 256, 256, 384, 512]
ODD_SIZES = [1, 2, 3, 5, 7, 8, 12, 16, 20, 24, 32, 33, 40, 64, 72, 100]
POLICIES = ["Square", "FullRow", "FullCol"]
MOST_TRIPS = 5
# What fits sm_80, with room for the compiler's own buffers.
SHARED_BYTES = 96 * 1024


@dataclass(eq=False)
class Buffer:
    name: str
    shape: tuple
    dtype: str
    scope: str
    # A wide buffer holds sums, which only float32 and int32 keep exactly. Others hold -7 to 7.
    wide: bool = False


def listed(items):
    return ", ".join(map(str, items))


def gather(tensor, *indices):
    """Reads zero outside the tensor."""
    inside = True
    for index, size in zip(indices, tensor.shape, strict=True):
        inside = inside & (index >= 0) & (index < size)
    return tensor[tuple(index * inside for index in indices)] * inside


def box(corner, shape):
    return [start + index for start, index in zip(corner, np.indices(shape), strict=True)]


def scatter(tensor, corner, values, accumulate):
    """Drops what is outside the tensor."""
    indices = box(corner, values.shape)
    inside = gather(np.ones(tensor.shape, bool), *indices)
    places = tuple(index[inside] for index in indices)
    tensor[places] = values[inside] + (tensor[places] if accumulate else 0)


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.threads = self.random.choice(THREADS)
        self.blocks = self.random.randint(1, 3)
        self.has_gemms = self.chance(0.6)
        self.sizes = self.gemm_sizes() if self.has_gemms else self.random.choices(ODD_SIZES, k=3)
        self.tensors, self.buffers, self.dynamic_sizes = [], [], []
        self.kernel, self.model = [], []
        # The buffers that are written on every path to here, and the variables of the loops around it.
        self.ready, self.counters = [], []
        self.depth = 0
        self.stages = 1
        self.slots = {}
        self.statements(self.random.randint(2, 6))
        for buffer in self.ready[-4:] or [self.operand(self.shape())]:
            self.store(buffer)

    def chance(self, probability):
        return self.random.random() < probability

    def gemm_sizes(self):
        warps = self.threads // 32
        while True:
            m, n = self.random.choice([16, 32, 48, 64, 64, 96, 128]), self.random.choice([8, 24, 32, 48, 64, 64, 128])
            if any(warps % w == 0 and m % (16 * w) == 0 and n % (8 * warps // w) == 0 for w in range(1, warps + 1)):
                return [m, n, self.random.choice([32, 32, 64, 96])]

    def shape(self):
        m, n, k = self.sizes
        return self.random.choice([(m, n), (m, n), (m, n), (m, k), (k, n), (n, m), (m,), (n,)])

    def emit(self, kernel, model=None):
        self.kernel.append("    " * self.depth + kernel)
        if model:
            self.model.append("    " * self.depth + model)

    @contextlib.contextmanager
    def nested(self, kernel, model, always_runs=False):
        self.emit(kernel, model)
        ready = list(self.ready)
        self.depth += 1
        yield
        self.depth -= 1
        if not always_runs:
            self.ready = ready

    def allocate(self, shape, dtype=None, scope=None, wide=False):
        scope = scope or self.random.choice(["shared", "fragment"])
        buffer = Buffer(f"{scope[0]}{len(self.buffers)}", shape, dtype or self.random.choice(SMALL_TYPES), scope, wide)
        self.buffers.append(buffer)
        return buffer

    def find(self, shape, dtype=None, scope=None, wide=False, avoid=()):
        matches = [
            buffer
            for buffer in self.ready
            if (buffer.shape, buffer.dtype, buffer.scope) == (shape, dtype or buffer.dtype, scope or buffer.scope)
            and wide in (None, buffer.wide)
            and buffer not in avoid
        ]
        return self.random.choice(matches[-3:]) if matches and self.chance(0.8) else None

    def written(self, buffer):
        self.ready = [other for other in self.ready if other is not buffer] + [buffer]
        self.slots[buffer] = max(self.slots.get(buffer, 1), self.stages)
        return buffer

    def operand(self, shape, dtype=None, scope=None, wide=False, avoid=()):
        """A buffer that is ready to read."""
        if found := self.find(shape, dtype, scope, wide, avoid):
            return found
        buffer = self.allocate(shape, dtype, scope)
        source = self.find(shape, wide=None)
        if source:
            self.compute(buffer, [source])
        else:
            self.load(buffer)
        return buffer

    def destination(self, shape, avoid=()):
        return (self.chance(0.5) and self.find(shape, avoid=avoid)) or self.allocate(shape)

    def tensor(self, shape, dtype):
        """A parameter of about this shape: often cut short, and sometimes of a size that only the call gives."""
        tensor = Buffer(f"X{len(self.tensors)}", (), dtype, "global")
        tensor.shape = tuple(max(size - self.random.choice([0, 0, 0, 0, 1, 3, 8, 8]), 1) for size in shape)
        self.tensors.append(tensor)
        self.dynamic_sizes += [(tensor, axis) for axis in range(len(shape)) if self.chance(0.12)]
        return tensor

    def tiling(self, shape, shifts):
        """A corner that differs for each block and iteration, and the shape that holds all those tiles."""
        corner, counts = ["0"] * len(shape), [1] * len(shape)
        for variable, count in [("bx", self.blocks)] + [(name, MOST_TRIPS + 1) for name in self.counters]:
            axis = self.random.randrange(len(shape))
            corner[axis] = f"{variable} * {counts[axis] * shape[axis]} + {corner[axis]}"
            counts[axis] *= count
        for axis, start in enumerate(corner):
            shift = self.random.choice(shifts)
            # An index that is always negative would count from the end.
            allowed = shift >= 0 or ("bx" in start and self.blocks > 1 and -shift <= shape[axis])
            corner[axis] = f"{start} + {shift if allowed else 0}".replace(" + 0", "")
        return corner, tuple(size * count for size, count in zip(shape, counts, strict=True))

    def part(self, buffer, shape):
        """The text of a slice of this shape."""
        starts = [self.random.choice([0, full - size]) for full, size in zip(buffer.shape, shape, strict=True)]
        return f"{buffer.name}[{listed(f'{start}:{start + size}' for start, size in zip(starts, shape, strict=True))}]"

    def load(self, buffer=None):
        buffer = buffer or self.destination(self.shape())
        corner, shape = self.tiling(buffer.shape, [0] * 12 + [1, 4, 8, -2, -16])
        tensor = self.tensor(shape, buffer.dtype if self.chance(0.85) else self.random.choice(SMALL_TYPES))
        self.emit(
            f"T.copy({tensor.name}[{listed(corner)}], {buffer.name})",
            f"{buffer.name}[...] = gather({tensor.name}, *box([{listed(corner)}], {buffer.shape}))",
        )
        self.written(buffer)

    def store(self, buffer=None):
        buffer = buffer or self.operand(self.shape(), wide=None)
        corner, shape = self.tiling(buffer.shape, [0] * 12 + [1, 8, -2, -8])
        how = self.random.choice(["copy"] * 4 + ["=", "+=", "atomic"])
        keeps_type = buffer.wide or self.chance(0.7)
        dtype = buffer.dtype if keeps_type else self.random.choice(SMALL_TYPES)
        tensor = self.tensor(shape, "float32" if how == "atomic" else dtype)
        model = f"scatter({tensor.name}, [{listed(corner)}], {buffer.name}, {how in ('+=', 'atomic')})"
        if how == "copy":
            self.emit(f"T.copy({buffer.name}, {tensor.name}[{listed(corner)}])", model)
            return
        indices = "ij"[: len(shape)]
        place = f"{tensor.name}[{listed(f'{start} + {index}' for start, index in zip(corner, indices, strict=True))}]"
        value = f"{buffer.name}[{listed(indices)}]"
        self.emit(f"for {listed(indices)} in T.Parallel({listed(buffer.shape)}):", model)
        self.emit(f"    T.atomic_add({place}, {value})" if how == "atomic" else f"    {place} {how} {value}")

    def copy(self):
        source = self.operand(self.shape())
        dest = self.find(self.shape(), avoid=[source])
        if dest and len(dest.shape) == len(source.shape):
            shape = [
                max(min(sizes) // self.random.choice([1, 2]), 1) for sizes in zip(source.shape, dest.shape, strict=True)
            ]
            left, right = self.part(dest, shape), self.part(source, shape)
            self.emit(f"T.copy({right}, {left})", f"{left} = {right}")
        else:
            dest = self.destination(source.shape, avoid=[source])
            self.emit(f"T.copy({source.name}, {dest.name})", f"{dest.name}[...] = {source.name}")
        self.written(dest)

    def fill(self, buffer=None):
        buffer = buffer or self.destination(self.shape())
        value = self.random.choice(["0", "0", "3", "bx - 1", *self.counters])
        self.emit(f"T.fill({buffer.name}, {value})", f"{buffer.name}[...] = {value}")
        self.written(buffer)

    def index(self, size, variables):
        """An index below `size`. `variables` maps those of the loop to their extents, the most natural first."""
        plain = [name for name, extent in variables.items() if extent == size]
        if plain and self.chance(0.75):
            return plain[0]
        name = self.random.choice(list(variables))
        step = self.random.choice([2, 3, 4, 8])
        outer = self.random.choice(["bx", *self.counters])
        forms = [f"{name} // {step}", f"{name} % {step}", f"{name} + {step}", f"{name} * {step}", f"{name} + {outer}"]
        form = self.random.choice([*forms, f"{size - 1} - {name}", outer, str(step - 2)])
        values = np.array(eval(form, {name: np.arange(variables[name]), outer: MOST_TRIPS}))
        return form if values.min() >= 0 and values.max() < size else f"({form}) % {size}"

    def element(self, source, dest):
        variables = dict(zip("ij", dest.shape, strict=False))
        if source is dest:
            return f"{source.name}[{listed(variables)}]"
        orders = [variables, dict(reversed(variables.items()))]
        indices = [self.index(size, order) for size, order in zip(source.shape, orders, strict=False)]
        return f"{source.name}[{listed(indices)}]"

    def compute(self, dest=None, sources=None):
        dest = dest or self.destination(self.shape())
        if not sources:
            shapes = [dest.shape, self.shape(), dest.shape[:1], dest.shape[-1:]]
            sources = [
                self.operand(shape, wide=None) for shape in self.random.sample(shapes, self.random.randint(1, 3))
            ]
        indices = listed("ij"[: len(dest.shape)])
        terms = [self.element(source, dest) for source in sources]
        tail = self.random.choice(["", " + i", f" + 2 * {indices[-1]}"])
        target = f"{dest.name}[{indices}]"
        condition = "True"
        if dest in self.ready and self.chance(0.3):
            condition = self.random.choice(
                [f"(i + {indices[-1]}) % 3 != 1", f"{indices[-1]} < 5 + bx", f"{terms[0]} > 0"]
            )
        self.emit(f"for {indices} in T.Parallel({listed(dest.shape)}):", f"{indices}, = np.indices({dest.shape})")
        if condition != "True":
            self.emit(f"    if {condition}:")
        total = " + ".join(f"T.cast({term}, T.int32)" for term in terms)
        self.emit(
            f"{'    ' * (1 if condition == 'True' else 2)}{target} = ({total}{tail}) % 15 - 7",
            f"{target} = np.where({condition}, ({' + '.join(terms)}{tail}) % 15 - 7, {target})",
        )
        self.written(dest)

    def reduce(self):
        how = self.random.choice(["sum", "sum", "max", "min", "absmax"])
        shape = tuple(self.random.choices(self.sizes, k=2)) if self.chance(0.3) else tuple(self.sizes[:2])
        source = self.operand(shape, wide=False if how == "sum" else None)
        dim = self.random.randrange(2)
        wide = how == "sum" or source.wide
        dtype = self.random.choice(["float32", "int32"]) if wide else source.dtype
        dest = self.find((shape[1 - dim],), dtype, wide=wide)
        clear = not dest or self.chance(0.3)
        dest = dest or self.allocate((shape[1 - dim],), dtype, "fragment" if self.chance(0.85) else "shared", wide)
        joined = f"{'abs' if how == 'absmax' else ''}({source.name}).{how[-3:]}(axis={dim})"
        if not clear:
            joined = f"np.{how[-3:]}([{dest.name}, {joined}], axis=0)"
        self.emit(
            f"T.reduce_{how}({source.name}, {dest.name}, dim={dim}, clear={clear})", f"{dest.name}[...] = {joined}"
        )
        self.written(dest)

    def scan(self):
        source = self.operand(self.shape())
        dest = self.allocate(source.shape, self.random.choice(["float32", "int32"]), wide=True)
        dim = self.random.randrange(len(dest.shape))
        flip = f"np.flip({{}}, {dim})" if self.chance(0.3) else "{}"
        self.emit(f"T.copy({source.name}, {dest.name})")
        self.emit(
            f"T.cumsum({dest.name}, dim={dim}, reverse={flip != '{}'})",
            f"{dest.name}[...] = " + flip.format(f"{flip.format(source.name)}.cumsum({dim})"),
        )
        self.written(dest)

    def serial_sum(self):
        """A reduction written as a serial loop inside a parallel one."""
        source = self.operand(tuple(self.random.sample(self.sizes, 2)))
        dim = self.random.randrange(2)
        dest = self.allocate((source.shape[1 - dim],), "float32", wide=True)
        self.fill(dest)
        self.emit(f"for i in T.Parallel({dest.shape[0]}):", f"{dest.name} += {source.name}.sum({dim})")
        self.emit(f"    for r in T.serial({source.shape[dim]}):")
        self.emit(f"        {dest.name}[i] += {source.name}[{'i, r' if dim else 'r, i'}]")

    def single_element(self):
        """Code outside parallel loops, which every thread runs."""
        source, dest = self.operand(self.shape()), self.operand(self.shape(), scope="shared")
        read, written = (f"{b.name}[{listed(self.random.randrange(size) for size in b.shape)}]" for b in (source, dest))
        self.emit(f"value = {read}", f"value = {read}")
        with self.nested("if value > 0:", "if value > 0:"):
            self.statements(1)
        self.emit(f"if T.get_thread_binding() == {self.random.randrange(self.threads)}:", f"{written} = 5")
        self.emit(f"    {written} = 5")

    def accumulator(self, dtype):
        total = self.allocate(tuple(self.sizes[:2]), "int32" if dtype == "int8" else "float32", "fragment", wide=True)
        self.fill(total)
        return total

    def gemm(self, dtype=None, total=None):
        m, n, k = self.sizes
        dtype = dtype or self.random.choice(GEMM_TYPES)
        # A product whose depth is N can take an earlier result as its operand.
        k = n if n % 32 == 0 and self.chance(0.3) else k
        ta, tb = self.chance(0.25), self.chance(0.5)
        operands, texts = [], []
        for shape, in_shared in (((k, m) if ta else (m, k), 0.7), ((n, k) if tb else (k, n), 0.9)):
            scope = "shared" if self.chance(in_shared) else "fragment"
            if scope == "shared" and self.chance(0.15):
                larger = tuple(size + self.random.choice([0, 0, 8, 16, size]) for size in shape)
                operands.append(self.operand(larger, dtype, scope))
            elif self.counters and self.chance(0.6):
                operands.append(self.find(shape, dtype, scope, avoid=operands) or self.allocate(shape, dtype, scope))
                self.load(operands[-1])
            else:
                operands.append(self.operand(shape, dtype, scope))
            texts.append(operands[-1].name if operands[-1].shape == shape else self.part(operands[-1], shape))
        total = total or self.find((m, n), "int32" if dtype == "int8" else "float32", "fragment", wide=True)
        total = total or self.accumulator(dtype)
        clear = self.random.choice(["False"] * 4 + ["True"] + [f"{name} == 1" for name in self.counters])
        a, b = texts
        policy = f"T.GemmWarpPolicy.{self.random.choice(POLICIES)}"
        self.emit(
            f"T.gemm({a}, {b}, {total.name}, {ta}, {tb}, {policy}, clear_accum={clear})",
            f"{total.name}[...] = {a}{'.T' * ta} @ {b}{'.T' * tb} + (0 if {clear} else {total.name})",
        )
        self.written(total)

    def loop(self):
        dtype = self.random.choice(GEMM_TYPES)
        total = self.accumulator(dtype) if self.has_gemms and self.chance(0.8) else None
        name = f"k{len(self.counters)}"
        trips = self.random.randint(1, MOST_TRIPS)
        bounds = self.random.choice([str(trips)] * 4 + ["bx * 2", f"bx, {trips}", f"1, {trips + 1}"])
        stages = self.random.choice([0, 1, 2, 2, 3, 3, 4])
        outer_stages, self.stages = self.stages, self.stages * max(stages, 1)
        header = f"for {name} in T.Pipelined({bounds}, num_stages={stages}):"
        with self.nested(header, f"for {name} in range({bounds}):", "bx" not in bounds and self.chance(0.5)):
            self.counters.append(name)
            if total:
                self.gemm(dtype, total)
            else:
                self.load(self.allocate(self.shape(), scope="shared"))
            self.statements(self.random.randint(0 if total else 1, 3))
            if not total or self.chance(0.15):
                self.store(self.ready[-1])
            self.counters.pop()
        self.stages = outer_stages

    def branch(self):
        variable = self.random.choice(["bx", *self.counters * 3])
        condition = f"if {variable} {self.random.choice(['% 2 == 0', '> 0', '< 2', '== 1'])}:"
        for header in [condition, "else:"][: self.random.randint(1, 2)]:
            with self.nested(header, header):
                self.statements(self.random.randint(1, 2))

    def statements(self, count):
        kinds = [self.load, self.store, self.copy, self.fill, self.reduce, self.reduce, *[self.compute] * 3]
        kinds += [self.gemm] * (3 * self.has_gemms)
        kinds += [self.random.choice([self.scan, self.serial_sum])]
        kinds += (
            [
                self.random.choice([self.branch, self.branch, self.single_element]),
                *[self.loop] * (1 if self.depth else 4),
            ]
            if self.depth < 2
            else []
        )
        for _ in range(count):
            self.random.choice(kinds)()

    def fits(self):
        """Any fragment may have to pass through shared memory too."""

        def size(buffer):
            return math.prod(buffer.shape) * dtype_of(buffer.dtype).itemsize

        shared = sum(size(buffer) * self.slots[buffer] for buffer in self.buffers if buffer.scope == "shared")
        fragments = sum(size(buffer) for buffer in self.buffers if buffer.scope == "fragment")
        return shared + fragments <= SHARED_BYTES and fragments <= 4 * 400 * self.threads

    def source(self):
        def annotation(tensor):
            sizes = (
                f"T.dynamic('{tensor.name}_{axis}')" if (tensor, axis) in self.dynamic_sizes else size
                for axis, size in enumerate(tensor.shape)
            )
            return f"{tensor.name}: T.Tensor([{listed(sizes)}], T.{tensor.dtype}),"

        allocations = [f"{b.name} = T.alloc_{b.scope}({b.shape}, T.{b.dtype})" for b in self.buffers]
        lines = ["import tilelang.language as T", "@T.prim_func", "def main("]
        lines += ["    " + annotation(tensor) for tensor in self.tensors]
        lines += ["):", f"    with T.Kernel({self.blocks}, threads={self.threads}) as bx:"]
        return "\n".join(lines + [" " * 8 + line for line in allocations + self.kernel]) + "\n"

    def inputs(self, rng):
        return [rng.integers(-7, 8, tensor.shape).astype(dtype_of(tensor.dtype)) for tensor in self.tensors]

    def reference(self, inputs):
        """The tensors that change, by name."""
        pairs = list(zip(self.tensors, inputs, strict=True))
        names = {"np": np, "gather": gather, "scatter": scatter, "box": box}
        names |= {tensor.name: array.astype(np.int64) for tensor, array in pairs}
        names |= {buffer.name: np.zeros(buffer.shape, np.int64) for buffer in self.buffers}
        model = compile("\n".join(self.model), "model", "exec")
        for names["bx"] in range(self.blocks):
            exec(model, names)
        return {tensor.name: names[tensor.name] for tensor, array in pairs if (names[tensor.name] != array).any()}


def generate(seed):
    attempts = (Generator(seed * 1000 + attempt) for attempt in range(1000))
    return next(program for program in attempts if program.fits())
