"""Ways to time one contestant once."""

import threading
import time
import timeit
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

# Does that many operations.
Loop = Callable[[int], object]
# Gives the microseconds for one operation of each step. A lone step has an empty name.
Trial = Callable[[], dict[str, float]]


def calls(function: Callable[..., object], *args: object) -> Loop:
    def loop(count: int) -> None:
        for _ in repeat(None, count):
            function(*args)

    return loop


def statement(code: str, **names: object) -> Loop:
    """Repeats code as a program would write it, with no call around it."""
    return timeit.Timer(code, globals=names).timeit


def timed(loop: Loop, count: int = 400) -> Trial:
    """The default is below the length of the driver's queue, so no launch waits for the GPU."""

    def trial() -> dict[str, float]:
        start = time.perf_counter()
        loop(count)
        return {"": (time.perf_counter() - start) / count * 1e6}

    return trial


def stepped(steps: Callable[[], Iterator[str]], count: int) -> Trial:
    """Each name that is yielded ends a step. A step with an empty name is not timed."""

    def trial() -> dict[str, float]:
        times, running = {}, steps()
        start = time.perf_counter()
        for step in running:
            end = time.perf_counter()
            if step:
                times[step] = (end - start) / count * 1e6
            start = time.perf_counter()
        return times

    return trial


def together(teams: Mapping[str, Sequence[Loop]], seconds: float, batch: int) -> Trial:
    """Gives each loop a thread. All are warm before the clock starts, and stop at one time."""
    loops = [(step, loop) for step, team in teams.items() for loop in team]

    def trial() -> dict[str, float]:
        began: list[float] = []
        gate = threading.Barrier(len(loops), lambda: began.append(time.perf_counter()))

        def work(loop: Loop) -> tuple[int, float]:
            try:
                loop(batch)
            finally:
                gate.wait()
            done, elapsed = 0, 0.0
            while elapsed < seconds:
                loop(batch)
                done, elapsed = done + batch, time.perf_counter() - began[0]
            return done, elapsed

        with ThreadPoolExecutor(len(loops)) as pool:
            futures = [(step, pool.submit(work, loop)) for step, loop in loops]
        times = {}
        for step in teams:
            done, elapsed = zip(*(f.result() for own, f in futures if own == step), strict=True)
            times[step] = max(elapsed) / sum(done) * 1e6
        return times

    return trial
