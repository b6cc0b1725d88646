"""Launches whose blocks load some of the same tiles, so that the compiler can multicast them."""

import contextlib

from bench.generator import chains, collectives, control, elements
from bench.generator.builder import MOST_TRIPS, Builder
from bench.generator.tensors import load


def _plain_loop(b: Builder) -> None:
    """Its bounds and its condition may differ between pairs, or within them."""
    dtype = b.random.choice(collectives.GEMM_TYPES)
    total = collectives.accumulator(b, dtype)
    name = b.name("k")
    bounds = b.random.choice([str(MOST_TRIPS), "3", "1", "bx // 2 * 2", "bx // 2, 4", "bx % 2 + 2"])
    condition = f"if ({name} + {b.random.choice(['bx // 2', 'bx // 2', 'bx'])}) % 3 != 1:"
    b.stages = b.random.choice([1, 2, 3, 4])
    with (
        b.nested(f"for {name} in T.Pipelined({bounds}, num_stages={b.stages}):", f"for {name} in range({bounds}):"),
        b.counting(name),
        b.nested(condition, condition) if b.chance(0.25) else contextlib.nullcontext(),
    ):
        collectives.gemm_into(b, dtype, total)
        if b.chance(0.6):
            load(b, b.allocate(b.shape(), scope="shared"))
            elements.store_latest(b, 1)
    b.stages = 1
    b.written(total)


def neighbours(b: Builder) -> None:
    """All of a launch."""
    b.count("blocks that load the same tiles")
    b.shares_tiles = b.is_tidy = b.has_gemms = True
    b.block_threads = b.random.choice([128, 256])
    b.threads = range(b.block_threads)
    b.sizes = b.choose_sizes()
    write = b.random.choice([_plain_loop, _plain_loop, chains.chain, control.pipeline])
    # The others' bounds suit at most three blocks.
    b.blocks = b.random.choice([2, 4, 6]) if write is _plain_loop else 2
    for _ in range(1 if write is chains.chain else b.random.randint(1, 2)):
        write(b)
    b.program.schedule.append("multicast=1")
