"""Forces a second thread in at each driver call of a first."""

import ctypes
import itertools
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass

from . import library

Pair = tuple[Callable[[], object], Callable[[], object]]


@dataclass(frozen=True)
class Trial:
    """What happened with the first callable parked at its nth driver call."""

    n: int
    call: str
    waited: bool
    """The second could not finish until the first went on, as when it needs the first's lock."""
    deadlocked: bool
    """They did not both finish even then."""
    errors: tuple[BaseException | None, BaseException | None]

    @property
    def failed(self) -> bool:
        return self.deadlocked or self.errors != (None, None)

    def __str__(self) -> str:
        outcomes = [
            f"the {which} raised {traceback.format_exception_only(error)[-1].strip()}"
            for which, error in zip(("first", "second"), self.errors, strict=True)
            if error is not None
        ]
        outcomes += ["they deadlocked"] * self.deadlocked
        fine = "the second waited for the first" if self.waited else "both finished"
        return f"n = {self.n}, at {self.call}: {'; '.join(outcomes) or fine}"


class RaceFound(AssertionError):
    """`failures` has the trials that failed."""

    def __init__(self, failures: list[Trial]) -> None:
        super().__init__("\n".join(map(str, failures)))
        self.failures = failures


class _Parking(ctypes.Structure):
    """`parking` in park.c has the same fields."""

    _fields_ = (
        ("calls_left", ctypes.c_int64),
        ("patience", ctypes.c_double),
        ("timeout", ctypes.c_double),
        ("parked", ctypes.c_int),
        ("resumed", ctypes.c_int),
        ("other_done", ctypes.c_int),
        ("other_clock", ctypes.c_int),
        ("other_waited", ctypes.c_int),
        ("call", ctypes.c_char_p),
    )


def interleave(
    make: Callable[[], Pair],
    *,
    keep_going: bool = False,
    patience: float = 0.25,
    timeout: float = 30.0,
) -> list[Trial]:
    """For each n, parks the first of `make()` at its nth driver call while the second runs.

    It raises RaceFound at the first n that fails, or with `keep_going` after the last n. A second
    callable that is idle for `patience` seconds is taken to wait for the first. If they have not
    both finished `timeout` seconds after the first went on, they have deadlocked.
    """
    watch = library.load()
    if not watch:
        raise RuntimeError("interleave() needs the watch: run this program under cupact-watch")
    trials = []
    for n in itertools.count(1):
        trial = _try(watch, make(), n, _Parking(n, patience, timeout))
        if not trial:
            break
        trials.append(trial)
        # Deadlocked threads still hold their locks.
        if trial.deadlocked or (trial.failed and not keep_going):
            break
    if failures := [trial for trial in trials if trial.failed]:
        raise RaceFound(failures) from next(filter(None, failures[0].errors), None)
    if not trials:
        raise ValueError("the first callable made no driver call without the GIL")
    return trials


def _try(watch: ctypes.PyDLL, pair: Pair, n: int, parking: _Parking) -> Trial | None:
    """None if the first makes fewer than n calls."""
    first, second = pair
    errors: list[BaseException | None] = [None, None]
    first_done = threading.Event()

    def run_first() -> None:
        watch.cupact_watch_park(ctypes.byref(parking))
        try:
            first()
        except BaseException as error:
            errors[0] = error
        watch.cupact_watch_park(None)
        first_done.set()

    def run_second() -> None:
        while not parking.parked:
            if first_done.wait(0.0002) and not parking.parked:
                return
        try:
            second()
        except BaseException as error:
            errors[1] = error
        parking.other_done = 1

    threads = [threading.Thread(target=run, daemon=True) for run in (run_first, run_second)]
    threads[1].start()
    parking.other_clock = time.pthread_getcpuclockid(threads[1].ident or 0)
    threads[0].start()
    while not (parking.resumed or first_done.wait(0.01)):
        pass
    deadline = time.monotonic() + parking.timeout
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    if not parking.parked:
        if errors[0] is not None:
            raise errors[0]
        return None
    deadlocked = any(thread.is_alive() for thread in threads)
    waited = bool(parking.other_waited)
    return Trial(n, parking.call.decode(), waited, deadlocked, (errors[0], errors[1]))
