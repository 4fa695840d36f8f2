"""The other work that has a target: host functions, graph nodes, replay and the import."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cupact
from contest import Contest, Entries
from launches import entered
from peers import CudaCore, CuPy, nothing
from record import BARE
from timing import Loop, Trial, calls, timed
from world import Absent, World

_REPLAYED = 100


def _host_functions(world: World) -> Entries:
    def until_run(queue: Loop) -> Loop:
        def loop(count: int) -> None:
            queue(count)
            world.stream().synchronize()

        return loop

    return entered(
        {
            BARE: lambda: world.target().loop("bare_host_functions"),
            "cupact": lambda: until_run(calls(world.stream().host_function, nothing)),
            "CuPy": lambda: until_run(world.once(CuPy, world).host_functions()),
        }
    )


def _adding(new_adder: Callable[[], Callable[..., object]], *work: object) -> Trial:
    """The graph is made and dropped outside the time, since libraries put off parts of a drop."""
    return lambda: timed(calls(new_adder(), *work))()


def _graph_nodes(world: World) -> Entries:
    """Each node keeps one buffer."""
    work = world.kernel()[1, 1], world.buffers[0], *world.values()[1:]
    return {
        "cupact": lambda: _adding(lambda: cupact.Graph().add, *work),
        "cuda.core": lambda: _adding(*world.once(CudaCore, world).graph_nodes()),
    }


def _replays(world: World, y: Any, x: Any) -> Loop:
    graph, launcher, stream = cupact.Graph(), world.kernel()[1, 1], world.stream()
    nodes: list[int] = []
    for _ in range(_REPLAYED):
        nodes.append(graph.add(launcher, y, x, 2.0, 1, after=nodes[-1:]))
    executable = graph.instantiate()
    rows = [[(y, x, 2.0, 0)] * _REPLAYED, [(x, y, 3.0, 1)] * _REPLAYED]

    def loop(count: int) -> None:
        for turn in range(count // _REPLAYED):
            executable.set_arguments(nodes, rows[turn % 2])
            executable.launch(stream)

    return loop


def _replay(world: World) -> Entries:
    return entered(
        {
            "bare launches, from C": lambda: world.target().loop("bare_launches"),
            "bare replay, from C": lambda: world.target().loop("bare_replays"),
            "cupact": lambda: _replays(world, *world.values()[:2]),
            "cupact, keeping buffers": lambda: _replays(world, *world.buffers),
        }
    )


def _memory(world: World) -> Entries:
    def resident_after(loop: Loop, updates: int) -> float:
        loop(updates)
        world.settle()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGESIZE") / 2**20

    def trial() -> dict[str, float]:
        loop = _replays(world, *world.buffers)
        warm = resident_after(loop, world.most_objects)
        end = resident_after(loop, 10 * world.most_objects)
        return {"after a warm-up": warm, "at the end": end, "growth": end - warm}

    return {"cupact, keeping buffers": lambda: trial}


def _import(module: str) -> Trial:
    if not find_spec(module):
        raise Absent(f"No module named {module!r}")
    code = f"from time import perf_counter as now; t = now(); import {module}; print(now() - t)"
    environment = (
        {**os.environ, "PYTHONPATH": str(Path(cupact.__file__).parents[1])}
        if module == "cupact"
        else None
    )
    start = partial(subprocess.check_output, [sys.executable, "-c", code], env=environment)
    return lambda: {"": float(start()) * 1e3}


def _imports(_: World) -> Entries:
    return {module: partial(_import, module) for module in ("cuda.core", "cupact")}


def contests() -> Iterator[Contest]:
    other = partial(Contest, "Other work", rounds=40, seconds=0.5)
    yield other("Python: host function", _host_functions)
    yield other("Python: add a graph node with a buffer", _graph_nodes)
    yield other("Python: replay 100 kernels with new arguments, a kernel", _replay)
    yield other("Python: resident memory over a million updates", _memory, rounds=1, unit="MiB")
    yield other("Python: import", _imports, rounds=4, seconds=2.5, unit="ms")
