"""Contests on many threads. Each has its own stream, and all launch one kernel."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

from contest import Contest, Entries
from launches import FLOOR, with_numbers
from record import BARE
from timing import Trial, statement, together
from world import World

_ALL = [
    BARE,
    FLOOR,
    "cupact",
    "cuda.core, numbers ready",
    "cuda.bindings",
    "CuPy, numbers ready",
    "tvm-ffi",
    "tvm-ffi, holding the GIL",
]
# Of these, only cupact spins for its turn at the GIL.
_SPINNING_OR_NOT = [FLOOR, "cupact", "cuda.core, numbers ready"]


def _launching(
    world: World, threads: int, names: Sequence[str], computing: bool = False
) -> Entries:
    each = [with_numbers(world, 4, stream) for stream in range(threads)]

    def set_up(name: str) -> Trial:
        loops = [own[name]() for own in each]
        if not computing:
            return together({"": loops}, seconds=0.025, batch=50)
        # Beside such a thread, a launch may wait a whole switch interval for the GIL.
        adding = statement("for i in range(1000): i + i")
        return together({"a launch": loops, "1,000 additions": [adding]}, seconds=0.1, batch=1)

    return {name: partial(set_up, name) for name in names}


def confine(cores: int) -> None:
    """Threads that this one starts are confined too."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])


def _confined_late(world: World) -> Entries:
    entries = _launching(world, 16, _SPINNING_OR_NOT)
    world.during_contest.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
    confine(2)
    return entries


def contests() -> Iterator[Contest]:
    for threads in (4, 8):
        entries = partial(_launching, threads=threads, names=_ALL)
        yield Contest("Threads", f"Python: launch on {threads} threads", entries, 15, seconds=2.5)
    spinning = partial(Contest, "Spinning", rounds=15)
    for threads in (1, 4):
        entries = partial(_launching, threads=threads, names=_SPINNING_OR_NOT, computing=True)
        yield spinning(f"{threads} launching, and 1 computing in Python", entries, seconds=1.5)
    yield spinning("16 threads on 2 cores, confined after the import", _confined_late)
    for cores in (2, 4):
        entries = partial(_launching, threads=16, names=_SPINNING_OR_NOT)
        yield spinning(f"16 threads on {cores} cores", entries, cores=cores)
