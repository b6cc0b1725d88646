"""Puts statements together into launches, and launches into a program."""

import itertools
from random import Random

from bench.generator import chains, elements, neighbours, roles, scripts
from bench.generator.builder import Builder
from bench.generator.control import statements
from bench.generator.program import Program

# On sm_90a, each seed that leaves this remainder by 8 is a chain of gemms, which may use most of its shared memory.
CHAIN_REMAINDER = 2
CHAIN_SHARED_BYTES = 200 * 1024
# On sm_90a and sm_100a, this remainder by 16 gives a kernel with a schedule of roles.
SCRIPT_REMAINDER = 4
# With this remainder by 16, its blocks load some of the same tiles.
NEIGHBOURS_REMAINDER = 6


def _add_launch(program: Program, random: Random) -> bool:
    b = Builder(program, random)
    is_chain = program.seed % 8 == CHAIN_REMAINDER
    if program.target in ("sm_90a", "sm_100a") and (is_chain or program.seed % 16 == NEIGHBOURS_REMAINDER):
        (chains.chain if is_chain else neighbours.neighbours)(b)
        elements.store_latest(b, 3)
        b.finish()
        return b.fits(CHAIN_SHARED_BYTES)
    if program.target in ("sm_90a", "sm_100a") and program.seed % 16 == SCRIPT_REMAINDER:
        scripts.script(b)
        b.finish()
        return True
    if b.block_threads > 32 and b.chance(0.25):
        statements(b, random.randint(0, 2))
        has_ring = program.target == "sm_90a" and b.chance(0.6)
        (roles.producer_and_consumer if has_ring else roles.independent_roles)(b)
        statements(b, random.randint(0, 1))
    else:
        statements(b, random.randint(2, 6))
    elements.store_latest(b, 4)
    elements.annotate_layouts(b)
    b.finish()
    return b.fits()


def generate(seed: int, target: str) -> Program:
    """A program that fits the target, and uses only what the target has."""
    for attempt in itertools.count():
        random, program = Random(f"{seed}/{attempt}"), Program(seed, target)
        launches = 2 if random.random() < 0.1 else 1
        if all(_add_launch(program, random) for _ in range(launches)):
            program.features |= {"several launches"} if launches > 1 else set()
            break
    return program
