"""Pipelined loops in which one gemm feeds the next through other work, which the scheduler reorders."""

import contextlib

from bench.generator import elements
from bench.generator.builder import MOST_TRIPS, Builder, can_share
from bench.generator.control import statements
from bench.generator.program import Buffer, Shape, listed
from bench.generator.tensors import choose_window

# Each is a `--schedule` choice, with the values that a program may be compiled with.
CHOICES = {
    "overlap": [1, 2, 2, 2],
    "order": [1, 2, 3, 4],
    "turns": [0, 1, 1],
    "one-group": [0, 1, 1],
    "hand-over": [0, 1, 1, 1],
    "warp-stores": [0, 1],
    "rename": [0, 1],
    "pins": [0, 1],
    "gathers": [1, 2],
}


def _gather(b: Builder, tile: Buffer) -> None:
    """The highest indices lie past the tensor's end."""
    b.count("gathers")
    rows, columns = tile.shape
    source = Buffer(f"X{len(b.program.tensors)}", (13, columns), tile.dtype, "global")
    table = Buffer(f"X{len(b.program.tensors) + 1}", (b.blocks, MOST_TRIPS + 1, rows), "int32", "global")
    b.program.tensors += [source, table]
    index = f"{table.name}[bx, {b.counters[-1]}, i] + 7"
    model = f"np.pad({source.name}, ((0, 2), (0, 0)))[{index}, j]"
    if b.chance(0.3):
        held = b.allocate((rows,), "int32", wide=True)
        _map(b, held, index, index)
        index = f"{held.name}[i]"
    element = f"{source.name}[{index}, j]"
    if b.chance(0.3):
        test = f"{table.name}[bx, 0, i] > -3"
        element, model = f"T.if_then_else({test}, {element}, 0)", f"np.where({test}, {model}, 0)"
    _map(b, tile, element, model)


def _tile(b: Builder, shape: Shape, dtype: str = "float16", again: Buffer | None = None) -> Buffer:
    """A shared tile that a producer can fill."""
    tile = again or b.allocate(shape, dtype, "shared")
    if b.counters and len(shape) == 2 and b.chance(0.15):
        _gather(b, tile)
    else:
        window = choose_window(b, shape, dtype, [0], b.loads_own_tile(), aligned=True)
        b.emit(f"T.copy({window.region(False)}, {tile.name})", f"{tile.name}[...] = gather({window.model()}, {shape})")
    b.written(tile)
    b.laid_out.append(tile)
    b.read_only.append(tile)
    return tile


def _map(b: Builder, dest: Buffer, kernel: str, model: str) -> None:
    indices = listed("ij"[: len(dest.shape)])
    b.emit(f"for {indices} in T.Parallel({listed(dest.shape)}):", f"{indices}, = np.indices({dest.shape})")
    b.emit(f"    {dest.name}[{indices}] = {kernel}", f"{dest.name}[...] = {model}")
    b.written(dest)


def _gemm(b: Builder, left: Buffer, right: Buffer, total: Buffer, transposes: str = "", clear: bool = False) -> None:
    ta, tb = "a" in transposes, "b" in transposes
    b.emit(
        f"T.gemm({left.name}, {right.name}, {total.name}, {ta}, {tb}, T.GemmWarpPolicy.FullRow, clear_accum={clear})",
        f"{total.name}[...] = product({left.name}{'.T' * ta}, {right.name}{'.T' * tb})"
        f" + {int(not clear)} * {total.name}",
    )
    b.laid_out += [left, total]
    b.written(total)


def _mask(b: Builder, scores: Buffer, inside: str) -> None:
    """Some tiles lie wholly on one side."""
    rows, columns = scores.shape
    column = f"{b.counters[-1]} * {columns} + j"
    tests = [f"bx * {rows} + i >= {column}", f"{column} < {2 * columns + 5}", f"(i // 4 + 40) > {column} - bx * 64"]
    first, second = b.random.sample(tests, 2)
    test = b.random.choice([first, f"({first}) & ({second})", f"({first}) | ({second})", "(i + j) % 3 > 0"])
    arms = listed(b.random.sample([inside, "-5"], 2))
    _map(b, scores, f"T.if_then_else({test}, {arms})", f"np.where({test}, {arms})")


def _scores(b: Builder, fixed: Buffer, keys: Buffer) -> Buffer:
    scores = b.allocate(b.sizes[:2], "float32", "fragment", wide=True)
    if is_masked := b.chance(0.5):
        _mask(b, scores, "0")
    _gemm(b, fixed, keys, scores, "b", clear=not is_masked)
    if b.chance(0.25):
        _gemm(b, fixed, _tile(b, keys.shape, again=keys if b.chance(0.3) else None), scores, "b")
    if b.chance(0.3):
        _mask(b, scores, f"{scores.name}[i, j]")
    return scores


def _weights(b: Builder, terms: list[str], scope: str) -> Buffer:
    weights = b.allocate(b.sizes[:2], "float16", scope)
    total = " + ".join(f"T.cast({term}, T.int32)" for term in terms)
    _map(b, weights, f"({total}) % 15 - 7", f"({' + '.join(terms)}) % 15 - 7")
    return weights


def _add_to_tensor(b: Builder, part: Buffer) -> None:
    b.count("atomics")
    window = choose_window(b, part.shape, "float32", [0, 0, 0, 8, -8], b.chance(0.5), aligned=True)
    window.tensor.wide = True
    if b.chance(0.3):
        staged = b.allocate(part.shape, "float32", "shared", wide=True)
        b.emit(f"T.copy({part.name}, {staged.name})", f"{staged.name}[...] = {part.name}")
        b.written(part := staged)
    b.emit(f"T.atomic_add({window.region(False)}, {part.name})", f"scatter({window.model()}, {part.name}, np.add)")


def _trip(b: Builder, fixed: Buffer, peak: Buffer, totals: list[Buffer]) -> None:
    rows, columns, depth = b.sizes
    keys = _tile(b, (columns, depth))
    terms = [f"{_scores(b, fixed, keys).name}[i, j]"]
    scores = b.ready[-1]
    if b.chance(0.3):
        terms.append(f"{_scores(b, fixed, _tile(b, keys.shape)).name}[i, j]")
    if b.chance(0.7):
        b.emit(
            f"T.reduce_max({scores.name}, {peak.name}, dim=1, clear=False)",
            f"{peak.name}[...] = np.maximum({peak.name}, {scores.name}.max(1))",
        )
        terms.append(f"{peak.name}[i]")
    if b.chance(0.3):
        terms.append(f"{_tile(b, (columns,), 'float32').name}[j]")
    for total in totals:
        is_shared = rows * 2 < len(b.threads) or b.chance(0.25)
        weights = _weights(b, terms, "shared" if is_shared else "fragment")
        if b.chance(0.6):
            step = f"{total.name}[i, j] + {peak.name}[i] - {b.counters[-1]}"
            _map(b, total, step, step)
        if b.chance(0.15):
            statements(b, 1)
        _gemm(b, weights, keys if b.chance(0.4) else _tile(b, keys.shape), total)
        if is_shared and columns == 64 and can_share(columns, depth, len(b.threads)) and b.chance(0.7):
            part = b.allocate((columns, depth), "float32", "fragment", wide=True)
            _gemm(b, weights, fixed, part, "a", clear=True)
            _add_to_tensor(b, part)
        elif b.chance(0.15):
            _add_to_tensor(b, scores)


def chain(b: Builder) -> None:
    """All of a launch."""
    b.count("chains of gemms")
    b.is_tidy = b.has_gemms = True
    b.block_threads = b.random.choice([128, 256, 256, 256, 384])
    b.threads = range(b.block_threads)
    rows = 64 if b.block_threads == 256 and b.chance(0.4) else b.block_threads // 2
    columns = b.random.choice([16, 32, 64, 64])
    depth = 32 if b.block_threads == 384 else b.random.choice([32, 64, 96 if rows == 64 else 32])
    b.sizes = (rows, columns, depth)
    b.program.schedule = [f"{name}={b.random.choice(values)}" for name, values in CHOICES.items() if b.chance(0.5)]

    fixed = _tile(b, (rows, depth))
    peak = b.allocate((rows,), "float32", "fragment", wide=True)
    totals = [b.allocate((rows, depth), "float32", "fragment", wide=True) for _ in range(b.random.choice([1, 1, 2]))]
    for buffer in [peak, *totals]:
        elements.fill(b, buffer)
    name = b.name("k")
    bounds = b.random.choice([str(MOST_TRIPS), "4", "1, 5", "bx * 2", "bx, 4", "bx * 2 + 1", "3 - bx * 2"])
    b.stages = b.random.choice([1, 2, 2, 2, 3])
    header = f"for {name} in T.Pipelined({bounds}, num_stages={b.stages}):"
    condition = f"if ({name} + bx) % 3 != 1:"
    with (
        b.nested(header, f"for {name} in range({bounds}):"),
        b.counting(name),
        b.nested(condition, condition) if b.chance(0.15) else contextlib.nullcontext(),
    ):
        _trip(b, fixed, peak, totals)
    b.stages = 1
    for buffer in [peak, *totals]:
        b.written(buffer)
