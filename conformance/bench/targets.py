"""The speed targets, and whether a run meets each."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import breakdown
import tables
from record import FROM_PYTHON, IN_TURN, PEAK, TIME, WATCH, Figure, Run

_TESTS = {"at most": operator.le, "under": operator.lt}
_HEAD = "| Work | Measure | Target | Found | Verdict |\n|---|---|---|--:|---|"
# How much slower than the other build a line may be and still count as no slower. A loop on one
# thread repeats more closely than threads, allocations or new processes do.
_STEADY_NOISE, _NOISE = 0.03, 0.10


@dataclass(frozen=True)
class _Measure:
    """One of cupact's figures."""

    key: Literal["ratio", "against", "overhead"]
    title: str
    name: str = "cupact"
    step: str = ""
    # If not empty, the figure is divided by this contestant's.
    peer: str = ""

    def found(self, run: Run) -> float | None:
        try:
            ours = figure(run, self.title, self.name, self.step)[self.key]
            theirs = figure(run, self.title, self.peer, self.step)[self.key] if self.peer else 1
        except KeyError:
            return None
        return ours / theirs if theirs > 0 else float("inf")

    def profile(self, run: Run) -> str:
        text = breakdown.sentence(run, self.title, self.name, self.step)
        if self.peer:
            overhead = tables.number(figure(run, self.title, self.peer)["overhead"])
            text += f" {self.peer} adds {overhead} µs to the driver's time."
        return text


@dataclass(frozen=True)
class Target:
    work: str
    # {} stands for the other build's commit.
    measure_text: str
    limit: float
    # Each of them must be within the limit.
    measures: list[_Measure]
    test: str = "at most"

    def found(self, run: Run) -> list[float | None]:
        return [measure.found(run) for measure in self.measures]

    def missed(self, run: Run) -> list[_Measure]:
        return [
            measure
            for measure, value in zip(self.measures, self.found(run), strict=True)
            if value is not None and not _TESTS[self.test](value, self.limit)
        ]

    def verdict(self, run: Run) -> str:
        if self.missed(run):
            return "**missed**"
        return "not measured" if None in self.found(run) else "met"


def figure(run: Run, title: str, name: str = "cupact", step: str = "") -> Figure:
    return run["contests"][title]["figures"][step][name]


_ratio, _against = partial(_Measure, "ratio"), partial(_Measure, "against")


def _real_work(title: str) -> Target:
    measures = [_ratio(title, step=step) for step in (TIME, PEAK)]
    return Target(title, "Time and peak memory ÷ those with `borrowed`", 1.05, measures)


def _overhead(arrays: str, peer: str, test: str, limit: float) -> Target:
    share = _Measure("overhead", f"Python: launch with 2 {arrays} and 2 numbers", peer=peer)
    work = f"A launch with 2 {arrays} and 2 numbers"
    return Target(work, f"Overhead ÷ {peer}'s", limit, [share], test)


def _beside_driver(work: str, limit: float, measures: Iterable[_Measure]) -> Target:
    return Target(work, "Time ÷ the bare driver's", limit, list(measures))


def _no_slower(work: str, noise: float, measures: Iterable[_Measure]) -> Target:
    return Target(work, "Time ÷ that of {}", 1 + noise, list(measures))


def _targets() -> Iterator[Target]:
    yield _real_work("A decode step over 13 GiB of weights")
    yield _real_work("Appending to 32 caches of 1 GiB")
    yield _real_work("A training step")
    yield _real_work("Temporaries of 128 MiB on 8 streams")
    yield _real_work("8 graphs in one pool")

    yield _overhead("PyTorch tensors", "cuda.core", "at most", 1 / 2)
    yield _overhead("PyTorch tensors", "tvm-ffi", "under", 1)
    yield _overhead("CuPy arrays", "CuPy", "at most", 2 / 5)
    yield _overhead("CuPy arrays", "cuda.core", "under", 1)
    for arrays in ("PyTorch tensors", "CuPy arrays"):
        new = _against(f"Python: launch with 2 new {arrays}")
        yield _no_slower(f"New {arrays} for every launch", _STEADY_NOISE, [new])
        at_once = _against(f"Python: launch with 16 {arrays}")
        in_turn = _against(f"Python: launch with 2 {arrays} and 2 numbers", IN_TURN)
        yield _no_slower(f"16 {arrays}, at once and in turn", _STEADY_NOISE, [at_once, in_turn])

    yield _beside_driver(
        "Updating an executable of 1, 100 and 100,000 nodes",
        3,
        (_ratio(f"Graph nodes: {count:,}", FROM_PYTHON, "update") for count in (1, 100, 100_000)),
    )
    yield _beside_driver(
        "A completion from Python, among 100 and 100,000",
        2.5,
        (
            _ratio(f"Completions: {count:,}", FROM_PYTHON, "queue and run")
            for count in (100, 100_000)
        ),
    )
    yield _beside_driver("A Python host function", 1.5, [_ratio("Python: host function")])

    yield _no_slower(
        "0, 4, 16 and 512 numbers and addresses, from C",
        _STEADY_NOISE,
        (_against(f"C: launch with {count} arguments") for count in (0, 4, 16, 512)),
    )
    yield _no_slower(
        "4 and 16 numbers and addresses, from Python",
        _STEADY_NOISE,
        (_against(f"Python: launch with {count} numbers and addresses") for count in (4, 16)),
    )
    yield _no_slower(
        "Launches on 4 and 8 threads",
        _NOISE,
        (_against(f"Python: launch on {count} threads") for count in (4, 8)),
    )
    node = _against("Python: add a graph node with a buffer")
    yield _no_slower("Adding a graph node", _NOISE, [node])
    replay = partial(_against, "Python: replay 100 kernels with new arguments, a kernel")
    yield _no_slower(
        "Replay with new addresses, and with new buffers",
        _NOISE,
        [replay(), replay("cupact, keeping buffers")],
    )
    yield _no_slower("`import cupact`", _NOISE, [_against("Python: import")])

    unwatched = "Time ÷ that with no checker"
    plain = _ratio("A checked training step", WATCH)
    yield Target("A training step under the watch", unwatched, 1.15, [plain])
    advanced = partial(_ratio, "A checked step with streams and graphs", WATCH)
    steps = [advanced("on two streams"), advanced("as a graph")]
    yield Target("The same on two streams, and as a graph", unwatched, 1.5, steps)


def _measure_text(target: Target, run: Run) -> str:
    return target.measure_text.format(run["against"] or "another build")


def _row(target: Target, run: Run) -> str:
    found = ", ".join("none" if value is None else f"{value:.3f}" for value in target.found(run))
    limit = f"{target.test} {target.limit:.3g}"
    return tables.row([target.work, _measure_text(target, run), limit, found, target.verdict(run)])


def table(run: Run, measured_only: bool = False) -> str:
    shown = (one for one in _targets() if not measured_only or set(one.found(run)) != {None})
    return "\n".join([_HEAD, *(_row(target, run) for target in shown)])


def misses(run: Run) -> str:
    lines = []
    for target in _targets():
        if missed := target.missed(run):
            lines.append(f"- **{target.work}** ({_measure_text(target, run)})")
            lines += (f"  - {measure.profile(run)}" for measure in missed)
    return "\n".join(lines) or "No target was missed."
