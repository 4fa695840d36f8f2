"""The other work that has a target: host functions, graph nodes, replay and the import."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

from contest import Contest, Entries
from launches import entered
from peers import CudaCore, CuPy, nothing
from record import BARE, FROM_C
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
            FROM_C: lambda: world.target().loop("our_host_functions"),
            "cupact": lambda: until_run(calls(world.stream().host_function, nothing)),
            "CuPy": lambda: until_run(world.once(CuPy, world).host_functions()),
        }
    )


def _adding(new_adder: Callable[[], Callable[..., object]], *work: object) -> Trial:
    """The graph is made and dropped outside the time, since libraries put off parts of a drop."""
    return lambda: timed(calls(new_adder(), *work))()


def _our_nodes(world: World) -> Trial:
    work = world.kernel()[1, 1], world.buffers[0], *world.values()[1:]
    return _adding(lambda: world.cupact.Graph().add, *work)


def _graph_nodes(world: World) -> Entries:
    """Each node keeps one buffer."""
    return {
        **world.in_each_build("cupact", _our_nodes),
        "cuda.core": lambda: _adding(*world.once(CudaCore, world).graph_nodes()),
    }


def _replays(world: World, y: Any, x: Any) -> Loop:
    graph, launcher, stream = world.cupact.Graph(), world.kernel()[1, 1], world.stream()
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
            **world.in_each_build("cupact", lambda one: _replays(one, *one.values()[:2])),
            **world.in_each_build(
                "cupact, keeping buffers", lambda one: _replays(one, *one.buffers)
            ),
        }
    )


def _import(module: str, times: int, **variables: str) -> Trial:
    if not find_spec(module):
        raise Absent(f"No module named {module!r}")
    code = f"from time import perf_counter as now; t = now(); import {module}; print(now() - t)"
    command = [sys.executable, "-c", code]
    start = partial(subprocess.check_output, command, env=os.environ | variables)
    return lambda: {"": statistics.median(float(start()) for _ in range(times)) * 1e3}


def _imports(world: World) -> Entries:
    """cupact's is too short to be steady, so each round takes the median of several."""
    return {
        "cuda.core": partial(_import, "cuda.core", 1),
        **world.in_each_build(
            "cupact", lambda one: _import("cupact", 7, PYTHONPATH=f"{one.build}/python")
        ),
    }


def contests() -> Iterator[Contest]:
    other = partial(Contest, "Other work", rounds=200, seconds=0.7)
    yield other("Python: host function", _host_functions)
    yield other("Python: add a graph node with a buffer", _graph_nodes)
    yield other("Python: replay 100 kernels with new arguments, a kernel", _replay)
    yield other("Python: import", _imports, rounds=6, seconds=5, unit="ms")
