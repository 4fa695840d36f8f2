"""Times a PyTorch training step under cupact-watch, compute-sanitizer and PyTorch's sanitizer.

Each tool has processes of its own. All start together and then take turns, so a change in the
machine's speed meets them alike. The model is small, so the host sets the pace: a tool's worst case.
"""

import argparse
import contextlib
import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

# The plain step comes first, since a second stream makes the watch do more from then on.
TARGETS = {"plain": 1.15, "streams": 1.5, "graph": 1.5}
BARE, WATCH = "no tool", "cupact-watch"
_ROUNDS, _SECONDS_A_TURN = 7, 0.05
# One process can be a few percent faster than the next for its whole life.
_PROCESSES = 3
_ANSWER = "seconds "


def _make_step(work: str) -> Callable[[], object]:
    import torch

    layer = torch.nn.TransformerEncoderLayer(256, 4, 512, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 2).cuda()
    optimizer = torch.optim.Adam(model.parameters(), capturable=work == "graph")
    batch = torch.randn(8, 32, 256).pin_memory()
    x = batch.cuda()

    def train(x: Any) -> None:
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()

    if work == "plain":
        return lambda: train(x)
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()

    def load_and_train() -> None:
        with torch.cuda.stream(side):
            loaded = batch.cuda(non_blocking=True).tanh()
        main.wait_stream(side)
        loaded.record_stream(main)
        train(loaded)

    if work == "streams":
        return load_and_train
    side.wait_stream(main)
    with torch.cuda.stream(side):
        train(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        train(x)
    # The graph needs all that `train` holds.
    return lambda: (train, x, graph.replay())


def _serve() -> None:
    """Answers each name of a work with the time of one step."""
    import torch

    steps: dict[str, Callable[[], object]] = {}
    for work in map(str.strip, sys.stdin):
        if work not in steps:
            steps[work] = _make_step(work)
        count, began = 0, time.perf_counter()
        while time.perf_counter() - began < _SECONDS_A_TURN:
            steps[work]()
            torch.cuda.synchronize()
            count += 1
        print(f"{_ANSWER}{(time.perf_counter() - began) / count}", flush=True)


class _Trainer:
    def __init__(self, tool: str, prefix: Sequence[str | Path]) -> None:
        self.tool = tool
        command = [*prefix, sys.executable, __file__, "--serve"]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )

    def ask(self, work: str) -> None:
        print(work, file=self.process.stdin)

    def answer(self) -> float:
        """compute-sanitizer prints lines of its own."""
        for line in self.process.stdout or ():
            if line.startswith(_ANSWER):
                return float(line.removeprefix(_ANSWER))
        sys.exit(f"the training step failed under {self.tool}")


def _time(work: str, trainers: Sequence[_Trainer]) -> dict[str, float]:
    for _ in range(2):
        for trainer in trainers:
            trainer.ask(work)
        for trainer in trainers:
            trainer.answer()
    times: dict[str, list[float]] = {trainer.tool: [] for trainer in trainers}
    for _ in range(_ROUNDS):
        for trainer in trainers:
            trainer.ask(work)
            times[trainer.tool].append(trainer.answer())
    return {tool: statistics.median(seconds) for tool, seconds in times.items()}


def measure(watch: Path) -> dict[str, dict[str, float]]:
    """The seconds of a step, for each work and tool. The sanitizers run only the plain one."""
    ours = [_Trainer(BARE, []) for _ in range(_PROCESSES)]
    ours += [_Trainer(WATCH, [sys.executable, watch]) for _ in range(_PROCESSES)]
    others = [_Trainer("PyTorch's sanitizer", ["env", "TORCH_CUDA_SANITIZER=1"])]
    if shutil.which("compute-sanitizer"):
        others.append(_Trainer("compute-sanitizer", ["compute-sanitizer"]))
    with contextlib.ExitStack() as running:
        for trainer in ours + others:
            running.enter_context(trainer.process)
        return {work: _time(work, ours + others if work == "plain" else ours) for work in TARGETS}


def summary(times: dict[str, dict[str, float]]) -> str:
    def ratio(work: str, tool: str = WATCH) -> str:
        value = times[work][tool] / times[work][BARE]
        if tool != WATCH:
            return f"{value:.0f}x under {tool}"
        verdict = "" if value <= TARGETS[work] else ", **missed**"
        return f"{value:.2f}x (target {TARGETS[work]}x{verdict})"

    others = [ratio("plain", tool) for tool in times["plain"] if tool not in (BARE, WATCH)]
    return (
        f"A step of {times['plain'][BARE] * 1000:.1f} ms takes {ratio('plain')} under the watch, "
        f"{' and '.join(others)}. Under the watch, it takes {ratio('streams')} with a second "
        f"stream, and {ratio('graph')} as a graph."
    )


def main() -> None:
    if sys.argv[1:] == ["--serve"]:
        _serve()
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of a build")
    times = measure(parser.parse_args().build / "bin/cupact-watch")
    print(json.dumps(times), summary(times), sep="\n")


if __name__ == "__main__":
    main()
