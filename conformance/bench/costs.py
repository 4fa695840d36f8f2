"""The profile: what each thing that a careful launch needs costs by itself."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from functools import partial

from contest import Contest, Entries
from launches import Loops, entered
from record import BARE
from timing import statement
from world import World

_COUNT = 1000
_LAUNCHES = {
    BARE: "bare_launches",
    "as one buffer, through cuLaunchKernelEx": "packed_launches",
    "after asking for the context and the capture": "asking_launches",
    "with an event recorded after it": "fenced_launches",
    "after waiting for another stream": "ordered_launches",
}


def _launches(world: World) -> Entries:
    return entered({name: partial(world.target().loop, loop) for name, loop in _LAUNCHES.items()})


def _driver(world: World) -> Entries:
    return {BARE: lambda: world.target().steps("driver_calls", 400)}


def _graph_calls(world: World) -> Entries:
    return {BARE: lambda: world.target().steps("graph_calls", 100)}


def _statements(codes: list[str], names: Mapping[str, object]) -> Loops:
    return {f"`{code}`": partial(statement, code, **names) for code in codes}


def _interpreter(world: World) -> Entries:
    names = {
        "builtin": world.target().builtin("empty_function"),
        "Future": Future,
        "y": 1,
        "x": 2,
        "a": 2.0,
        "n": 1,
    }
    gil = {"release and retake the GIL": lambda: world.target().loop_with_gil("release_and_retake")}
    future = "f = Future(); f.set_running_or_notify_cancel(); f.set_result(None)"
    return entered({**_statements(["pass", "builtin(y, x, a, n)", future], names), **gil}, _COUNT)


def _pytorch(world: World) -> Entries:
    y = world.tensors()[0]
    import torch

    codes = [
        "y.data_ptr()",
        "y.is_neg()",
        "y.untyped_storage()",
        "len(storage)",
        "storage.resizable()",
        "y.record_stream(stream)",
        "y.__dlpack__(stream=-1)",
    ]
    names = {"y": y, "storage": y.untyped_storage(), "stream": torch.cuda.current_stream()}
    in_table = {
        "exchange table: a view": "export_views",
        "exchange table: an owned tensor, dropped": "export_and_drop",
        "exchange table: the current stream": "ask_for_streams",
    }
    table, loop = type(y).__dlpack_c_exchange_api__, world.target().loop_with_gil
    loops = {name: partial(loop, function, table, y) for name, function in in_table.items()}
    return entered({**loops, **_statements(codes, names)}, _COUNT)


def _cupy(world: World) -> Entries:
    y = world.cupy_arrays()[0]
    import cupy

    codes = [
        "y.data.ptr",
        "y.data.device_id",
        "y.data.mem.size",
        "y.dtype",
        "y.size",
        "y._c_contiguous",
        "get_current_stream(0).ptr",
        "y.__dlpack__(stream=-1)",
        "y.__cuda_array_interface__",
    ]
    names = {"y": y, "get_current_stream": cupy.cuda.get_current_stream}
    return entered(_statements(codes, names), _COUNT)


def contests() -> Iterator[Contest]:
    yield Contest("Profile", "A bare launch", _launches)
    cost = partial(Contest, "Profile", rounds=20, seconds=0.2, compared=False)
    yield cost("Driver calls", _driver)
    yield cost("Driver calls on 100 nodes, a node", _graph_calls)
    yield cost("The interpreter", _interpreter)
    yield cost("Reading a PyTorch tensor", _pytorch)
    yield cost("Reading a CuPy array", _cupy)
