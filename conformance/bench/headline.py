"""The README's few figures. A sentence whose figures the run lacks is left out."""

import textwrap
from collections.abc import Callable
from contextlib import suppress

from record import PEAK, TIME, WATCH, Run
from targets import figure


def _real_work(run: Run) -> str:
    titles = [title for title, one in run["contests"].items() if one["section"] == "Real work"]
    if not titles:
        return ""
    time, peak = (
        max(figure(run, one, step=step)["ratio"] for one in titles) for step in (TIME, PEAK)
    )
    return (
        f"In {len(titles)} pieces of PyTorch work, keeping arrays takes at most {time:.2f} times "
        f"the time and {peak:.2f} times the peak memory of not keeping them."
    )


def _tensors(run: Run) -> str:
    title = "Python: launch with 2 PyTorch tensors and 2 numbers"
    ours, tvm, core = (
        figure(run, title, name)["overhead"] for name in ("cupact", "tvm-ffi", "cuda.core")
    )
    return (
        f"A launch that checks and keeps two tensors adds {ours:.2f} µs to the bare driver's time. "
        f"tvm-ffi adds {tvm:.2f} µs and cuda.core {core:.2f} µs, and neither keeps them."
    )


def _from_c(run: Run) -> str:
    ratio = figure(run, "C: launch with 4 arguments")["ratio"]
    return f"From C, a launch with numbers and addresses takes {ratio:.2f} times the driver's time."


def _watch(run: Run) -> str:
    ours, other = (
        figure(run, "A checked training step", name)["ratio"]
        for name in (WATCH, "compute-sanitizer")
    )
    return (
        f"A training step takes {ours:.2f} times as long under the watch, and {other:.0f} times "
        "under compute-sanitizer."
    )


def text(run: Run) -> str:
    makers: list[Callable[[Run], str]] = [_watch, _real_work, _tensors, _from_c]
    sentences = []
    for make in makers:
        with suppress(KeyError):
            sentences.append(make(run))
    sentences.append(f"That is commit {run['commit']} on an {run['machine']['gpu']}. {run['note']}")
    return textwrap.fill(" ".join(sentences).strip(), 120, break_on_hyphens=False)
