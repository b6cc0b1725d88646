"""The state of one launch while it is written: its buffers, which of them may be read, and the text so far.

Invariant: a buffer is in `ready` only if every path to this point has written all of it.
"""

import contextlib
import math
from collections.abc import Collection, Iterator
from random import Random

from bench.generator.program import Buffer, Program, Shape, dtype_of

SMALL_TYPES = ["float16", "float32"] * 6 + ["bfloat16", "int8", "int32"] * 3
SMALL_TYPES += ["int16", "int64", "float64", "float8_e4m3fn", "float8_e5m2"]
THREADS = [32, 64, 96, 128, 128, 128, 128, 160, 256, 256, 256, 384, 512]
ODD_SIZES = [1, 2, 3, 5, 7, 8, 12, 16, 20, 24, 32, 33, 40, 64, 72, 100]
# No loop's variable passes this.
MOST_TRIPS = 5
# What fits every target, with room for the compiler's own buffers.
SHARED_BYTES = 80 * 1024
FRAGMENT_BYTES_PER_THREAD = 1600


def can_share(m: int, n: int, threads: int) -> bool:
    """Whether the warps can form a grid over a product of this size."""
    warps = threads // 32
    return any(warps % w == 0 and m % (16 * w) == 0 and n % (8 * warps // w) == 0 for w in range(1, warps + 1))


class Builder:
    def __init__(self, program: Program, random: Random) -> None:
        self.program = program
        self.random = random
        self.blocks = random.randint(1, 3)
        self.is_cluster = False
        self.shares_tiles = False
        # Sizes at random seldom suit TMA or wgmma, so some launches keep to those that a tuned kernel would have.
        self.is_tidy = self.chance(0.45)
        self.block_threads = random.choice([128, 128, 256] if self.is_tidy else THREADS)
        # The threads that run the current statement: the block's, or one role's.
        self.threads = range(self.block_threads)
        self.has_gemms = self.chance(0.85 if self.is_tidy else 0.5)
        self.sizes = self.choose_sizes()
        # What earlier launches wrote, and this one may read.
        self.earlier = [tensor for tensor in program.tensors if not tensor.wide]
        self.buffers: list[Buffer] = []
        self.ready: list[Buffer] = []
        # Buffers that other roles may be reading, and buffers whose use decides their layout.
        self.read_only: list[Buffer] = []
        self.laid_out: list[Buffer] = []
        self.counters: list[str] = []
        self.declarations: list[str] = []
        self.kernel: list[str] = []
        self.model: list[str] = []
        self.depth = 0
        self.stages = 1
        self.slots: dict[Buffer, int] = {}
        self.names = 0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def loads_own_tile(self) -> bool:
        """Whether the next load should differ between blocks."""
        return not self.shares_tiles or self.chance(0.4)

    def choose_sizes(self) -> Shape:
        """M, N and K. Tiles take their extents from these, so that one statement's result suits the next."""
        if not self.has_gemms:
            return tuple(self.random.choices(ODD_SIZES, k=3))
        threads = len(self.threads)
        rows = [64, 64, 128] if self.is_tidy else [16, 32, 48, 64, 96, 128]
        columns = [16, 32, 64] if self.is_tidy else [8, 24, 32, 40, 48, 64, 128]
        tiles = [(m, n) for m in rows for n in columns if can_share(m, n, threads)] or [(16, threads // 4)]
        return (*self.random.choice(tiles), self.random.choice([32, 32, 64, 96]))

    def shape(self) -> Shape:
        m, n, k = self.sizes
        return self.random.choice([(m, n), (m, n), (m, n), (m, k), (k, n), (n, m), (m,), (n,)])

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def emit(self, kernel: str, model: str = "") -> None:
        for lines, line in ((self.kernel, kernel), (self.model, model)):
            if line:
                lines.append("    " * self.depth + line)

    def count(self, feature: str) -> None:
        self.program.features.add(feature)

    @contextlib.contextmanager
    def nested(self, kernel: str, model: str, always_runs: bool = False) -> Iterator[None]:
        self.emit(kernel, model)
        ready = list(self.ready)
        self.depth += 1
        self.emit("", "pass")
        yield
        self.depth -= 1
        if not always_runs:
            self.ready = ready

    @contextlib.contextmanager
    def counting(self, counter: str) -> Iterator[None]:
        self.counters.append(counter)
        yield
        self.counters.pop()

    def allocate(self, shape: Shape, dtype: str = "", scope: str = "", wide: bool = False) -> Buffer:
        scope = scope or self.random.choice(["shared", "fragment"])
        buffer = Buffer(self.name(scope[0]), shape, dtype or self.random.choice(SMALL_TYPES), scope, wide)
        self.buffers.append(buffer)
        return buffer

    def find(
        self, shape: Shape, dtype: str = "", scope: str = "", wide: bool | None = False, avoid: Collection[Buffer] = ()
    ) -> Buffer | None:
        """Usually a recent buffer that is ready, if there is one. With `wide=None`, either kind will do."""
        matches = [
            buffer
            for buffer in self.ready
            if (buffer.shape, buffer.dtype, buffer.scope) == (shape, dtype or buffer.dtype, scope or buffer.scope)
            and wide in (None, buffer.wide)
            and buffer not in avoid
        ]
        return self.random.choice(matches[-3:]) if matches and self.chance(0.8) else None

    def destination(self, shape: Shape, *avoid: Buffer) -> Buffer:
        return (self.chance(0.5) and self.find(shape, avoid=[*avoid, *self.read_only])) or self.allocate(shape)

    def written(self, buffer: Buffer) -> None:
        self.ready = [other for other in self.ready if other is not buffer] + [buffer]
        self.slots[buffer] = max(self.slots.get(buffer, 1), self.stages)

    def fits(self, shared_bytes: int = SHARED_BYTES) -> bool:
        """Any fragment may have to pass through shared memory too."""

        def size(buffer: Buffer) -> int:
            return math.prod(buffer.shape) * dtype_of(buffer.dtype).itemsize

        shared = sum(size(buffer) * self.slots.get(buffer, 1) for buffer in self.buffers if buffer.scope == "shared")
        fragments = sum(size(buffer) for buffer in self.buffers if buffer.scope == "fragment")
        return shared + fragments <= shared_bytes and fragments <= FRAGMENT_BYTES_PER_THREAD * self.block_threads

    def finish(self) -> None:
        """Adds the launch to the program."""
        cluster = f", cluster_dims={self.blocks}" if self.is_cluster else ""
        kernel = ["tx = T.get_thread_binding()"]
        kernel += [f"{b.name} = T.alloc_{b.scope}({b.shape}, T.{b.dtype})" for b in self.buffers]
        model = [f"{b.name} = np.zeros({b.shape}, np.int64)" for b in self.buffers]
        self.program.kernel.append(f"with T.Kernel({self.blocks}, threads={self.block_threads}{cluster}) as bx:")
        self.program.kernel += ["    " + line for line in kernel + self.declarations + self.kernel]
        self.program.model.append(f"for bx in range({self.blocks}):")
        self.program.model += ["    " + line for line in model + self.model]
