"""Has a worker race the heats. A contender that faults or hangs is struck out, and a new worker goes on."""

from collections.abc import Iterator, Sequence
from multiprocessing import get_context
from multiprocessing.connection import Connection

import torch

from bench.speed import race
from bench.speed.entries import LIBRARY, Entry, Heat

KERNEL_LIMIT_SECONDS = 4.0
# A context, a library's first call, or all the rounds of a heat.
SET_UP_LIMIT_SECONDS = 60.0


class SetUpError(Exception):
    """The worker failed at something that is no contender's doing."""


def _work(heats: Sequence[Heat], rounds: int, pipe: Connection) -> None:
    try:
        pipe.send((torch.cuda.get_device_name(),))
        for heat in heats:
            race.run(heat, rounds, pipe.send)
            pipe.send(heat.entries)
    except Exception as error:  # Whatever went wrong, the parent decides whose fault it was.
        pipe.send(f"{type(error).__name__}: {error}".strip().partition("\n")[0])


class Watcher:
    def __init__(self, heats: Sequence[Heat], rounds: int) -> None:
        self.gpu = ""
        self._waiting = list(heats)
        self._rounds = rounds

    def __iter__(self) -> Iterator[Heat]:
        while self._waiting:
            # This process never starts CUDA, so a fork of it can, and need not import PyTorch again.
            context = get_context("fork")
            pipe, workers_end = context.Pipe(duplex=False)
            worker = context.Process(target=_work, args=(self._waiting, self._rounds, workers_end))
            worker.start()
            workers_end.close()
            try:
                yield from self._listen(pipe)
            finally:
                worker.kill()
                worker.join()

    def _listen(self, pipe: Connection) -> Iterator[Heat]:
        running = ""
        while self._waiting:
            limit = SET_UP_LIMIT_SECONDS if running in ("", LIBRARY) else KERNEL_LIMIT_SECONDS
            try:
                message = pipe.recv() if pipe.poll(limit) else f"HUNG: no answer in {limit:g} s"
            except EOFError:
                message = "the worker crashed"
            if isinstance(message, str):
                if not self.gpu:
                    raise SetUpError(message)
                for entry in self._waiting[0].entries:
                    if running in ("", entry.name):
                        entry.problem = entry.problem or message
                if not running:
                    yield self._waiting.pop(0)
                return
            running = message.name if isinstance(message, Entry) else ""
            if isinstance(message, tuple):
                (self.gpu,) = message
            elif isinstance(message, list):
                self._waiting[0].entries = message
                yield self._waiting.pop(0)
