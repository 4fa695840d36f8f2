"""Runs contests in a child process, so that a crash or a hang loses only the one that it hit."""

import multiprocessing
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import checkers
import costs
import launches
import lives
import other_work
import real_work
import threads
from contest import Contest
from record import Machine, Outcome
from world import World

_PARTS = launches, real_work, other_work, costs, lives, threads, checkers
CONTESTS = [contest for part in _PARTS for contest in part.contests()]
_PATIENCE_SECONDS = 90


class CannotStart(Exception):
    pass


@dataclass(frozen=True)
class Settings:
    build: Path
    against: Path | None
    model: bool
    most_rounds: int
    most_objects: int


def _serve(settings: Settings, parent: Connection) -> None:
    warnings.simplefilter("ignore", DeprecationWarning)
    try:
        world = World(settings.build, settings.model, settings.most_objects, settings.against)
        parent.send(world.machine())
        while True:
            outcome = CONTESTS[parent.recv()].run(world, settings.most_rounds)
            parent.send((outcome, world.machine()))
    except Exception as error:
        parent.send(str(error) or repr(error))


class _Child:
    def __init__(self, settings: Settings, cores: int) -> None:
        self.cores, allowed = cores, os.sched_getaffinity(0)
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(settings, theirs), daemon=True)
        os.sched_setaffinity(0, sorted(allowed)[: cores or None])  # The child inherits it.
        self._process.start()
        os.sched_setaffinity(0, allowed)
        theirs.close()
        machine = self._answer()
        if isinstance(machine, str):
            raise CannotStart(machine)
        self.machine: Machine = machine

    def run(self, contest: Contest) -> Outcome:
        self._pipe.send(CONTESTS.index(contest))
        answer = self._answer()
        if isinstance(answer, str):
            self.stop()
            outcome = contest.outcome()
            outcome["failed"]["all"] = answer
        else:
            outcome, self.machine = answer
        return outcome

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def suits(self, contest: Contest) -> bool:
        return not self._pipe.closed and self.cores == contest.cores

    def _answer(self) -> Any:
        """Text says what went wrong."""
        if not self._pipe.poll(_PATIENCE_SECONDS):
            return f"no result in {_PATIENCE_SECONDS} s"
        try:
            return self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            return f"its process ended with status {self._process.exitcode}"


def run(contests: list[Contest], settings: Settings) -> Iterator[tuple[Contest, Outcome, Machine]]:
    child = _Child(settings, contests[0].cores)
    try:
        for contest in contests:
            if not child.suits(contest):
                child.stop()
                child = _Child(settings, contest.cores)
            yield contest, child.run(contest), child.machine
    finally:
        child.stop()
