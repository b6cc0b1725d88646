"""Kernels in one order, with a `T.annotate_ws_schedule` that passes their tiles from role to role.

Half of the schedules are then damaged. Whether the compiler follows one or not, the written order gives the result.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from bench.generator import elements, tensors
from bench.generator.builder import MOST_TRIPS, Builder
from bench.generator.program import Buffer, listed

ROOT = "tl.ws_scope_root"
SIDES = {True: ("producer_acquire", "producer_commit"), False: ("consumer_wait", "consumer_release")}


@dataclass
class Script:
    b: Builder
    # For each scope and role, the text of each step.
    steps: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    pipelines: dict[Buffer, int] = field(default_factory=dict)
    scope: str = ROOT

    def add(self, role: str, step: str) -> None:
        self.steps.setdefault(self.scope, {}).setdefault(role, []).append(step)

    @contextlib.contextmanager
    def statement(self, *roles: str) -> Iterator[None]:
        name = self.b.name("op")
        for role in roles:
            self.add(role, repr(name))
        with self.b.nested(f"with T.ws_op({name!r}):", "if True:", always_runs=True):
            yield

    @contextlib.contextmanager
    def holding(self, role: str, tile: Buffer, produces: bool = False, stage: int = 0) -> Iterator[None]:
        self.pipelines.setdefault(tile, self.b.random.choice([1, 2, 2, 3]))
        take, give = (f"T.WSSync.{kind}({tile.name!r}, {stage})" for kind in SIDES[produces])
        self.add(role, take)
        yield
        self.add(role, give)

    @contextlib.contextmanager
    def loop(self, roles: list[str], bounds: str) -> Iterator[None]:
        b, name, outer = self.b, self.b.name("k"), self.scope
        for role in roles:
            self.add(role, repr(name))
        is_while = "," not in bounds and b.chance(0.3)
        with contextlib.ExitStack() as stack:
            if is_while:
                b.declarations.append(f"{name} = T.alloc_var(T.int32)")
                with self.statement(*roles):
                    b.emit(f"{name} = 0")
                for role in roles:
                    self.steps[outer][role][-2:] = self.steps[outer][role][-2:][::-1]
                stack.enter_context(b.nested(f"with T.ws_op({name!r}):", "if True:"))
            kind = b.random.choice(["T.serial({}, ", "T.Pipelined({}, num_stages=2, "]).format(bounds)
            header = (
                f"while {name} < {bounds}:" if is_while else f"for {name} in {kind}annotations={{T.WSID: {name!r}}}):"
            )
            stack.enter_context(b.nested(header, f"for {name} in range({bounds}):"))
            stack.enter_context(b.counting(name))
            self.scope = name
            yield
            if is_while:
                with self.statement(*roles):
                    b.emit(f"{name} += 1")
        self.scope = outer

    def damage(self) -> None:
        b = self.b
        b.count("damaged schedules")
        bodies = b.random.choice(list(self.steps.values()))
        steps = b.random.choice([each for each in bodies.values() if each])
        at = b.random.randrange(len(steps))
        how = b.random.choice(["move", "move", "move", "give", "copy", "late", "unguard"])
        if how == "move":
            steps.insert(b.random.randrange(len(steps)), steps.pop(at))
        elif how in ("give", "copy"):
            other = b.random.choice(list(bodies.values()))
            other.insert(b.random.randint(0, len(other)), steps[at])
            steps[at : at + (how == "give")] = []
        else:
            name = repr(b.random.choice(list(self.pipelines)).name)
            for each in [steps] if how == "late" else bodies.values():
                kept = [step for step in each if how == "late" or name not in step]
                each[:] = [step.replace(f"{name}, 0)", f"{name}, 1)") for step in kept]

    def annotation(self, warps: dict[str, range]) -> str:
        total = -(-max(each.stop for each in warps.values()) // 4) * 4
        splits = self.b.chance(0.5)
        roles = [
            f"T.WSRole({name!r}, warps_lo={each.start}, warps_hi={each.stop}, max_nreg={56 * splits * (len(each) < 4)})"
            for name, each in warps.items()
        ]
        pipelines = [f"T.WSPipeline({tile.name!r}, [{tile.name}], {depth})" for tile, depth in self.pipelines.items()]
        scopes = [
            f"T.WSScope({name!r}, {{{listed(f'{role!r}: [{listed(steps)}]' for role, steps in bodies.items())}}})"
            for name, bodies in self.steps.items()
        ]
        lists = listed(f"[{listed(items)}]" for items in (roles, pipelines, scopes))
        return f"T.annotate_ws_schedule(T.WSSchedule({total}, {lists}))"


def _load(s: Script, tile: Buffer) -> None:
    b = s.b
    window = tensors.choose_window(b, tile.shape, tile.dtype, [0], aligned=b.chance(0.85))
    model = f"{tile.name}[...] = gather({window.model()}, {tile.shape})"
    with s.holding("load", tile, produces=True), s.statement("load"):
        if b.chance(0.75):
            return b.emit(f"T.copy({window.region(False)}, {tile.name})", model)
        half = tile.shape[0] // 2
        for first in (0, half):
            corner = [f"{window.corner[0]} + {first}", window.corner[1]]
            part = tensors.Window(window.tensor, corner, (half, tile.shape[1]), window.extra_axis)
            b.emit(f"T.copy({part.region(False)}, {tile.name}[{first}:{first + half}, :])", model)


def _multiply(s: Script, role: str, left: Buffer, right: Buffer, total: Buffer, clear: str) -> None:
    with s.statement(role):
        s.b.emit(
            f"T.gemm({left.name}, {right.name}, {total.name}, transpose_B=True, clear_accum={clear})",
            f"{total.name}[...] = product({left.name}, {right.name}.T) + (not {clear}) * {total.name}",
        )


def _copy(s: Script, role: str, source: Buffer, dest: Buffer) -> None:
    with s.statement(role):
        s.b.emit(f"T.copy({source.name}, {dest.name})", f"{dest.name}[...] = {source.name}")


def _trip(s: Script, fixed: Buffer, total: Buffer, first: str, second: str) -> None:
    b = s.b
    rows, columns, depth = b.sizes
    keys, values = (b.allocate(shape, "float16", "shared") for shape in [(columns, depth), (depth, columns)])
    scores = b.allocate((rows, columns), "float32", "fragment", wide=True)
    weights = b.allocate((rows, columns), "float16", "shared")
    _load(s, keys)
    _load(s, values)
    if b.program.target == "sm_100a" and b.chance(0.7):
        held = b.allocate(scores.shape, "float32", "tmem", wide=True)
        with s.holding("issue", keys), s.holding("issue", held, produces=True):
            _multiply(s, "issue", fixed, keys, held, "True")
        with s.holding(first, held):
            _copy(s, first, held, scores)
    else:
        with s.holding(first, keys):
            _multiply(s, first, fixed, keys, scores, "True")
    late = b.random.choice([0, 0, 1, 2])
    condition = f"if ({b.counters[-1]} + bx) % 3 != 1:"
    is_guarded = first == second and not late and b.chance(0.4)
    with b.nested(condition, condition) if is_guarded else contextlib.nullcontext():
        handing = s.holding(first, weights, produces=True) if first != second else contextlib.nullcontext()
        with handing, s.statement(first):
            b.emit(f"for i, j in T.Parallel({rows}, {columns}):", f"{weights.name}[...] = {scores.name} % 15 - 7")
            b.emit(f"    {weights.name}[i, j] = T.cast({scores.name}[i, j], T.int32) % 15 - 7")
        taking = s.holding(second, weights, stage=late) if first != second else contextlib.nullcontext()
        with taking, s.holding(second, values, stage=late):
            _multiply(s, second, weights, values, total, "False")


def script(b: Builder) -> None:
    """All of a launch."""
    b.count("schedules of roles")
    b.is_tidy = b.has_gemms = True
    b.block_threads = 128
    b.threads = range(b.block_threads)
    b.sizes = rows, _, depth = (128 if b.program.target == "sm_100a" else 64, b.random.choice([32, 64]), 32)
    first, second = b.random.choice([("left", "right"), ("left", "right"), ("left", "left")])
    workers = list(dict.fromkeys([first, second]))
    groups = b.random.sample(["helpers", *workers], len(workers) + 1)
    warps = {name: range(4 * groups.index(name), 4 * groups.index(name) + 4) for name in workers}
    start = 4 * groups.index("helpers")
    warps |= {"load": range(start, start + b.random.choice([1, 1, 2]))}
    warps |= {"store": range(start + 2, start + 3), "issue": range(start + 3, start + 4)}

    s = Script(b)
    fixed = b.allocate((rows, depth), "float16", "shared")
    total, result = (b.allocate((rows, depth), "float32", scope, wide=True) for scope in ("fragment", "shared"))
    looping = ["load", "issue", *workers]
    outer = s.loop([*looping, "store"], b.random.choice(["3", "bx + 1"])) if b.chance(0.5) else contextlib.nullcontext()
    with outer:
        _load(s, fixed)
        with s.statement(second):
            elements.fill(b, total)
        bounds = b.random.choice([str(MOST_TRIPS), "1", "1, 5", "bx * 2", "bx, 4", "3 - bx * 2"])
        with s.holding(first, fixed), s.holding("issue", fixed), s.loop(looping, bounds):
            _trip(s, fixed, total, first, second)
        with s.holding(second, result, produces=True):
            _copy(s, second, total, result)
        with s.holding("store", result), s.statement("store"):
            tensors.store(b, result)
    if b.chance(0.5):
        s.damage()
    b.declarations.append(s.annotation(warps))
