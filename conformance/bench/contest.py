"""Contestants take turns in one process, since absolute times move between processes."""

import gc
import math
import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from record import OTHER_BUILD, Figure, Outcome
from timing import Trial
from world import Absent, World

# Each contestant's name, and how to set it up. If they are compared, the first is the baseline.
Entries = dict[str, Callable[[], Trial]]


@dataclass(frozen=True)
class Contest:
    section: str
    title: str
    entries: Callable[[World], Entries]
    # It ends after so many rounds, or with the round in which its time runs out.
    rounds: int = 100
    seconds: float = 1.0
    # Its time starts only after so many rounds, in which code is compiled and pools are filled.
    free_rounds: int = 0
    unit: str = "µs"
    compared: bool = True
    # If not 0, it runs in a new process that has only so many cores.
    cores: int = 0

    def outcome(self) -> Outcome:
        return Outcome(
            section=self.section,
            unit=self.unit,
            rounds=0,
            seconds=0,
            figures={},
            absent={},
            failed={},
        )

    def run(self, world: World, most_rounds: int) -> Outcome:
        outcome, began = self.outcome(), time.perf_counter()
        entries: Entries = {}
        trials: dict[str, Trial] = {}
        try:
            with _noting(outcome, "all"):
                entries = self.entries(world)
            for name, set_up in entries.items():
                with _noting(outcome, name), world.importing_for(name):
                    trials[name] = set_up()
            rounds = self._take_turns(trials, world, min(self.rounds, most_rounds), outcome)
        finally:
            world.end_contest()
        outcome["rounds"] = len(rounds)
        for name in trials:
            for step in rounds[0][name]:
                figure = _figure(rounds, step, name, next(iter(entries)) if self.compared else name)
                outcome["figures"].setdefault(step, {})[name] = figure
        outcome["seconds"] = round(time.perf_counter() - began, 2)
        return outcome

    def _take_turns(
        self, trials: dict[str, Trial], world: World, most: int, outcome: Outcome
    ) -> list["_Round"]:
        """Removes from `trials` those that fail. With enough rounds, the first is a warm-up."""
        rounds: list[_Round] = []
        deadline = math.inf
        while trials and len(rounds) < most and time.perf_counter() < deadline:
            if len(rounds) == self.free_rounds:
                deadline = time.perf_counter() + self.seconds
            rounds.append({})
            # In a lone round the baseline is last, so it never pays for growing the heap.
            names = random.sample(list(trials), len(trials)) if rounds[1:] else list(trials)[::-1]
            for name in names:
                world.settle()
                with _noting(outcome, name), world.importing_for(name), _without_collector():
                    rounds[-1][name] = trials[name]()
                if name not in rounds[-1]:
                    del trials[name]
        return rounds[1:] or rounds


_Round = dict[str, dict[str, float]]


@contextmanager
def _noting(outcome: Outcome, name: str) -> Iterator[None]:
    """A contestant that is missing or fails is named, and the rest go on."""
    try:
        yield
    except (Absent, ModuleNotFoundError) as reason:
        outcome["absent"][name] = str(reason)
    except Exception as error:
        outcome["failed"][name] = repr(error)


@contextmanager
def _without_collector() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _figure(rounds: list[_Round], step: str, name: str, baseline: str) -> Figure:
    own = [times[name][step] for times in rounds]
    figure = Figure(median=_median(own))
    if len(own) > 1:
        low, _, high = statistics.quantiles(own, method="inclusive")
        figure["spread"] = round(high - low, 4)
    if name != baseline:
        with suppress(KeyError):  # The baseline has no such step, or has failed.
            pairs = [(times[name][step], times[baseline][step]) for times in rounds]
            figure["ratio"] = _median([mine / base for mine, base in pairs])
            figure["overhead"] = _median([mine - base for mine, base in pairs])
    with suppress(KeyError):  # It has no twin.
        twins = [times[name + OTHER_BUILD][step] for times in rounds]
        figure["against"] = _median([mine / twin for mine, twin in zip(own, twins, strict=True)])
    return figure


def _median(values: list[float]) -> float:
    return round(statistics.median(values), 4)
