"""Times contestants in turn, in one process, since absolute times move between processes."""

import statistics
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat

# Does that many operations.
Loop = Callable[[int], object]


@dataclass(frozen=True)
class Contest:
    """The first contestant is the baseline."""

    title: str
    loops: dict[str, Loop]
    # Below the length of the driver's queue, so that no launch waits for the GPU.
    count: int = 400
    rounds: int = 100


@dataclass(frozen=True)
class Figure:
    """Medians over the rounds. Ratio and overhead compare each round with its own baseline."""

    microseconds: float
    spread: float
    ratio: float
    overhead: float


def calls(function: Callable[..., object], *args: object) -> Loop:
    def loop(count: int) -> None:
        for _ in repeat(None, count):
            function(*args)

    return loop


def together(loops: Sequence[Loop]) -> Loop:
    """Shares the operations among one thread for each loop."""

    def loop(count: int) -> None:
        threads = [threading.Thread(target=one, args=(count // len(loops),)) for one in loops]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    return loop


def measure(contest: Contest, rounds: int, settle: Callable[[], object]) -> dict[str, Figure]:
    times: dict[str, list[float]] = {name: [] for name in contest.loops}
    order = list(contest.loops)
    for _ in range(rounds + 1):
        order.append(order.pop(0))
        for name in order:
            settle()
            start = time.perf_counter()
            contest.loops[name](contest.count)
            times[name].append((time.perf_counter() - start) / contest.count * 1e6)
    baseline = next(iter(times.values()))[1:]
    return {name: _figure(own[1:], baseline) for name, own in times.items()}


def _figure(own: list[float], baseline: list[float]) -> Figure:
    low, median, high = statistics.quantiles(own, method="inclusive")
    pairs = list(zip(own, baseline, strict=True))
    return Figure(
        median,
        high - low,
        statistics.median(mine / base for mine, base in pairs),
        statistics.median(mine - base for mine, base in pairs),
    )
