"""Contests on many threads. Each has its own stream, and all launch one kernel."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial

from contest import Contest, Entries
from launches import with_numbers
from record import BARE, FLOOR, OTHER_BUILD
from timing import Loop, Trial, calls, statement, together
from world import World

_ALL = [
    BARE,
    FLOOR,
    "cupact",
    "cupact" + OTHER_BUILD,
    "cuda.core, numbers ready",
    "cuda.bindings",
    "CuPy, numbers ready",
    "tvm-ffi",
    "tvm-ffi, holding the GIL",
]
# Of these, only cupact spins for its turn at the GIL.
_SPINNING_OR_NOT = [FLOOR, "cupact", "cuda.core, numbers ready"]
_ADDING = {"1,000 additions": [statement("for i in range(1000): i + i")]}
# Hashing gives up the GIL.
_HASHING = {"hashing 1 MiB": [calls(hashlib.blake2b, bytes(1 << 20))] * 8}


def _launching(
    world: World, threads: int, names: Sequence[str], others: dict[str, list[Loop]] | None = None
) -> Entries:
    each = [with_numbers(world, 4, stream) for stream in range(threads)]

    def set_up(name: str) -> Trial:
        loops = [own[name]() for own in each]
        if not others:
            return together({"": loops}, seconds=0.025, batch=50)
        # Beside such threads, one launch may wait for milliseconds.
        return together({"a launch": loops, **others}, seconds=0.1, batch=1)

    return {name: partial(set_up, name) for name in names if name in each[0]}


def contests() -> Iterator[Contest]:
    for threads in (4, 8):
        entries = partial(_launching, threads=threads, names=_ALL)
        yield Contest("Threads", f"Python: launch on {threads} threads", entries, 30, seconds=5)
    spinning = partial(Contest, "Spinning", rounds=15)
    against_others = partial(_launching, names=_SPINNING_OR_NOT)
    for threads in (1, 4):
        entries = partial(against_others, threads=threads, others=_ADDING)
        yield spinning(f"{threads} launching, and 1 computing in Python", entries, seconds=3)
    for cores in (2, 4):
        entries = partial(against_others, threads=16)
        yield spinning(f"16 threads on {cores} cores", entries, cores=cores)
    entries = partial(against_others, threads=8, others=_HASHING)
    yield spinning("8 launching, and 8 computing in C, on 4 cores", entries, seconds=3, cores=4)
