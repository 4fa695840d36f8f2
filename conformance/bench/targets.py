"""The speed targets, and whether a run meets each."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import tables
from record import BARE, Figure, Run

_TESTS = {"at most": operator.le, "at least": operator.ge, "under": operator.lt}
_HEAD = "| Work | Measure | Target | Found | Verdict |\n|---|---|---|--:|---|"

# A figure, and whom it compares cupact with. It raises KeyError if the run lacks a contestant.
_Measure = Callable[[Run], tuple[float, str]]


@dataclass(frozen=True)
class Target:
    work: str
    # {} is whom the measure compared cupact with.
    measure_text: str
    test: str
    limit: float
    measure: _Measure
    free_threaded: bool = False


def _figure(run: Run, title: str, name: str, step: str = "") -> Figure:
    return run["contests"][title]["figures"][step][name]


def _worst_ratio(titles: Sequence[str], names: Sequence[str], run: Run) -> tuple[float, str]:
    return max(_figure(run, title, name)["ratio"] for title in titles for name in names), ""


def _share_of_overhead(title: str, ours: str, peers: Sequence[str], run: Run) -> tuple[float, str]:
    least, best = min((_figure(run, title, peer)["overhead"], peer) for peer in peers)
    return _figure(run, title, ours)["overhead"] / least if least > 0 else float("inf"), best


def _speed_up(title: str, peers: Sequence[str], run: Run) -> tuple[float, str]:
    least, best = min((_figure(run, title, peer)["median"], peer) for peer in peers)
    return least / _figure(run, title, "cupact")["median"], best


def _growth(run: Run) -> tuple[float, str]:
    title = "Python: resident memory over a million updates"
    return _figure(run, title, "cupact, keeping buffers", "growth")["median"], ""


def _time(work: str, test: str, limit: float, titles: Sequence[str], *names: str) -> Target:
    return Target(work, "Time ÷ a bare launch's", test, limit, partial(_worst_ratio, titles, names))


def _overhead(work: str, limit: float, title: str, *peers: str, ours: str = "cupact") -> Target:
    measure = partial(_share_of_overhead, title, ours, peers)
    return Target(work, "Overhead ÷ that of {}", "at most", limit, measure)


def _rate(work: str, limit: float, title: str, *peers: str, free_threaded: bool = False) -> Target:
    measure = partial(_speed_up, title, peers)
    return Target(work, "Rate ÷ that of {}", "at least", limit, measure, free_threaded)


def _from_c() -> Iterator[Target]:
    titles = [f"C: launch with {count} arguments" for count in (0, 4, 16, 512)]
    keeping = "cupact, keeping buffers", "cupact, keeping buffers of 1 MiB"
    yield _time("C, 0 to 16 numbers and addresses", "at most", 1.03, titles[:3], "cupact")
    yield _time("C, 4 or 16 arguments, keeping buffers", "at most", 1.10, titles[1:3], *keeping)
    yield _time("C, 512 arguments", "under", 1, titles[3:], "cupact")


def _with_arrays(arrays: str, ready: Sequence[str], converting: Sequence[str]) -> Iterator[Target]:
    work = f"Python, 2 {arrays} and 2 numbers"
    title = f"Python: launch with 2 {arrays} and 2 numbers"
    yield _overhead(work, 1 / 3, title, "cuda.core", *converting)
    yield _overhead(
        "… if the peers' numbers are ready", 1 / 3, title, "cuda.core, numbers ready", *ready
    )
    yield _overhead("… with `borrowed`", 1, title, "tvm-ffi", ours="cupact, borrowed")


def _targets() -> Iterator[Target]:
    yield from _from_c()
    in_python = "cuda.core, numbers ready", "cuda.bindings", "CuPy, numbers ready"
    for count in (4, 16):
        title = f"Python: launch with {count} numbers and addresses"
        yield _overhead(
            f"Python, {count} numbers and addresses", 1 / 5, title, *in_python, "tvm-ffi"
        )
        yield _overhead("… among peers that need no C++", 1 / 5, title, *in_python)
    triton = "Triton", "Triton, precompiled"
    yield from _with_arrays("PyTorch tensors", triton, triton)
    yield from _with_arrays("CuPy arrays", ["CuPy, numbers ready"], ["CuPy"])
    for count in (4, 8):
        title = f"Python: launch on {count} threads"
        yield _rate(f"{count} threads with the GIL", 3, title, *in_python, "tvm-ffi")
    yield _rate("8 threads, free-threaded", 0.9, title, BARE, free_threaded=True)
    yield _rate("Python host functions", 2.5, "Python: host function", "CuPy")
    yield _rate("Adding a graph node", 3, "Python: add a graph node with a buffer", "cuda.core")
    replay = ["Python: replay 100 kernels with new arguments, a kernel"]
    yield _time("Replay with new arguments, a kernel", "at most", 1 / 4, replay, "cupact")
    yield Target("A million updates", "Growth of resident memory, in MiB", "under", 1, _growth)
    share = partial(_worst_ratio, ["Python: import"], ["cupact"])
    yield Target("`import cupact`", "Time ÷ that of `import cuda.core`", "under", 1 / 5, share)


def _row(target: Target, runs: Sequence[Run]) -> str:
    text, found, verdict = target.measure_text.format("the best peer"), "", "not measured"
    for run in runs:
        if run["machine"]["free_threaded"] != target.free_threaded:
            continue
        try:
            value, other = target.measure(run)
        except KeyError:
            continue
        text, found = target.measure_text.format(other), f"{value:.3f}"
        verdict = "met" if _TESTS[target.test](value, target.limit) else "**missed**"
    return tables.row([target.work, text, f"{target.test} {target.limit:.3g}", found, verdict])


def table(runs: Sequence[Run]) -> str:
    return "\n".join([_HEAD, *(_row(target, runs) for target in _targets())])
