"""Plants mistakes of each kind in working kernels, and counts those that `check` finds with the right code and line."""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.arguments import require_numpy, require_program
from bench.mutation import report
from bench.mutation.discovery import find_hosts, simulator_for
from bench.mutation.judging import judge
from bench.mutation.kinds import KINDS
from bench.mutation.sampling import Sampler
from bench.mutation.tool import Tool
from bench.ours import DEFAULT_PROGRAM, positive


def _parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench mutants", description=__doc__)
    add = parser.add_argument
    add("--examples", type=Path, metavar="DIR", help="upstream's examples folder, for more hosts")
    add("--tl-analyze", type=Path, default=DEFAULT_PROGRAM, metavar="PATH")
    add("--kind", action="append", choices=[kind.code for kind in KINDS], metavar="CODE", help="may be repeated")
    add("--file", action="append", default=[], metavar="GLOB", help="only these hosts, as in 'upstream/gemm/*'")
    add("--count", type=positive, default=45, help="mutants to keep of each kind (default: %(default)s)")
    add("--seed", type=int, default=0, help="another seed draws other mutants (default: %(default)s)")
    add("--work", type=Path, metavar="DIR", help="keep the hosts, the mutants and the simulator's verdicts here")
    add("--keep", type=Path, metavar="DIR", help="write the mutants that were missed here")
    add("--json", type=Path, metavar="FILE", help="also write every mutant's result here")
    arguments = parser.parse_args(words)

    if arguments.examples and not arguments.examples.is_dir():
        parser.error(f"{arguments.examples} is not a folder")
    if arguments.examples and arguments.work and arguments.work.resolve().is_relative_to(arguments.examples.resolve()):
        parser.error(f"--work must lie outside {arguments.examples}")
    require_program(parser, arguments.tl_analyze)
    require_numpy(parser)
    return arguments


def _run(arguments: argparse.Namespace, work: Path) -> int:
    tool = Tool(arguments.tl_analyze.resolve(), work)
    simulator = simulator_for(tool)
    hosts = find_hosts(simulator, arguments.examples, arguments.file)
    print(f"{len(hosts)} hosts, {sum(host.is_upstream for host in hosts)} of them upstream's", flush=True)
    sampler = Sampler(simulator, hosts, arguments.seed, arguments.count)
    kinds = [kind for kind in KINDS if not arguments.kind or kind.code in arguments.kind]
    drawn = [(kind, sampler.draw(kind)) for kind in kinds]
    verdicts = iter(judge(tool, [(kind, mutant) for kind, sample in drawn for mutant in sample.kept]))
    scores = [report.Score(kind, sample.planted, [next(verdicts) for _ in sample.kept]) for kind, sample in drawn]

    for score in scores:
        report.print_misses(score)
        if arguments.keep:
            report.keep_misses(score, arguments.keep)
    report.print_scores(scores)
    if arguments.json:
        arguments.json.write_text(json.dumps(report.as_json(scores), indent=1) + "\n")
    return 1 if any(score.shortfall for score in scores) else 0


def main(words: Sequence[str]) -> int:
    arguments = _parse_arguments(words)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return _run(arguments, (arguments.work or Path(scratch)).resolve())
    except OSError as error:
        print(f"Nothing was counted: {error}", file=sys.stderr)
        return 2
