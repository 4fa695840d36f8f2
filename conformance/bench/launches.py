"""Contests of launching, from C and from Python, on one thread."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import cupact
from contest import Contest, Entries
from peers import CudaBindings, CudaCore, CuPy, Triton, TvmFfi
from record import BARE
from timing import Loop, Trial, calls, statement, timed
from world import World

Loops = Mapping[str, Callable[[], Loop]]
FLOOR = "bare driver, from Python"
# Makes so many arrays of so many floats.
_Maker = Callable[[int, int], list[Any]]
_LARGE = 2**18


def entered(loops: Loops, count: int = 400) -> Entries:
    """Each loop runs once as it is set up, since a first call may compile or load code."""

    def set_up(make: Callable[[], Loop]) -> Trial:
        loop = make()
        loop(1)
        return timed(loop, count)

    return {name: partial(set_up, make) for name, make in loops.items()}


def from_c(world: World, arguments: int, names: Mapping[str, str]) -> Entries:
    target = world.target(arguments)
    names = {BARE: "bare_launches", **names}
    return entered({name: partial(target.loop, loop) for name, loop in names.items()})


def with_numbers(world: World, arguments: int, stream: int = 0) -> Loops:
    target, values = world.target(arguments, stream), world.values(arguments)
    launcher = world.kernel(arguments)[1, 1, world.stream(stream)]
    where = stream, arguments
    return {
        BARE: lambda: target.loop("bare_launches"),
        FLOOR: lambda: calls(target.builtin("bare_launcher"), *values),
        "cupact": lambda: calls(launcher, *values),
        "cuda.core, numbers ready": lambda: world.once(CudaCore, world).numbers(*where),
        "cuda.core": lambda: world.once(CudaCore, world).numbers(*where, ready=False),
        "cuda.bindings": lambda: world.once(CudaBindings, world).numbers(*where),
        "CuPy, numbers ready": lambda: world.once(CuPy, world).numbers(*where),
        "tvm-ffi": lambda: world.once(TvmFfi, world).numbers(*where),
        "tvm-ffi, holding the GIL": lambda: world.once(TvmFfi, world).numbers(*where, False),
    }


def _ours(world: World, pair: list[Any], stream: cupact.Stream | None = None) -> Loop:
    launch, (y, x) = world.kernel()[1, 1, stream], pair
    return statement("launch(y, x, a, n)", launch=launch, y=y, x=x, a=2.0, n=1)


def _in_rotation(world: World, make: _Maker, stream: cupact.Stream | None) -> Loop:
    names: dict[str, object] = {f"launch{i}": world.kernel(copy=i)[1, 1, stream] for i in range(4)}
    names |= {f"array{i}": array for i, array in enumerate(make(16, _LARGE))}
    code = "\n".join(f"launch{i % 4}(array{i}, array{i + 8}, a, n)" for i in range(8))
    eight = statement(code, a=2.0, n=1, **names)
    return lambda count: eight(max(count // 8, 1))


def _our_ways(world: World, make: _Maker, stream: cupact.Stream | None = None) -> Loops:
    y, x = make(2, 64)
    names = {"kernel": world.kernel(), "stream": stream, "y": y, "x": x, "a": 2.0, "n": 1}
    subscripted = f"kernel[1, 1{', stream' if stream else ''}](y, x, a, n)"
    return {
        BARE: lambda: world.target().loop("bare_launches"),
        "cupact": lambda: _ours(world, [y, x], stream),
        "cupact, subscripted each time": lambda: statement(subscripted, **names),
        "cupact, 1 MiB each": lambda: _ours(world, make(2, _LARGE), stream),
        "cupact, 4 kernels and 16 of 1 MiB in turn": lambda: _in_rotation(world, make, stream),
    }


def _with_arrays(world: World, make: _Maker, y: Any, x: Any) -> Loops:
    return {
        **_our_ways(world, make),
        "cupact, borrowed": lambda: _ours(world, [cupact.borrowed(y), cupact.borrowed(x)]),
        "cupact, on another stream": lambda: _ours(world, [y, x], world.stream(1)),
        "cuda.core, numbers ready": lambda: world.once(CudaCore, world).addresses_of(y, x, True),
        "cuda.core": lambda: world.once(CudaCore, world).addresses_of(y, x, False),
        "cuda.core, ordered by views": lambda: world.once(CudaCore, world).views_of(y, x),
        "tvm-ffi": lambda: world.once(TvmFfi, world).arrays(y, x, True),
        "tvm-ffi, holding the GIL": lambda: world.once(TvmFfi, world).arrays(y, x, False),
    }


def _with_tensors(world: World) -> Entries:
    y, x = world.tensors()
    return entered(
        {
            **_with_arrays(world, world.tensors, y, x),
            "Triton": lambda: world.once(Triton, world).arrays(y, x, False),
            "Triton, precompiled": lambda: world.once(Triton, world).arrays(y, x, True),
        }
    )


def _with_cupy_arrays(world: World) -> Entries:
    y, x = world.cupy_arrays()
    return entered(
        {
            **_with_arrays(world, world.cupy_arrays, y, x),
            "CuPy, numbers ready": lambda: world.once(CuPy, world).arrays(y, x, True),
            "CuPy": lambda: world.once(CuPy, world).arrays(y, x, False),
        }
    )


def _with_buffers(world: World) -> Entries:
    return entered(_our_ways(world, world.new_buffers, world.stream()))


def _with_addresses(world: World, arguments: int) -> Entries:
    return entered(with_numbers(world, arguments))


def contests() -> Iterator[Contest]:
    launch = partial(Contest, "Launches")
    for arguments in (0, 4, 16, 512):
        names = {"cupact": "checked_launches"}
        if arguments in (4, 16):
            names["cupact, keeping buffers"] = "keeping_launches"
            names["cupact, keeping buffers of 1 MiB"] = "keeping_large_launches"
        entries = partial(from_c, arguments=arguments, names=names)
        yield launch(f"C: launch with {arguments} arguments", entries, rounds=150)
    for arguments in (4, 16):
        title = f"Python: launch with {arguments} numbers and addresses"
        yield launch(title, partial(_with_addresses, arguments=arguments), seconds=1.5)
    yield launch("Python: launch with 2 buffers and 2 numbers", _with_buffers)
    yield launch("Python: launch with 2 PyTorch tensors and 2 numbers", _with_tensors, seconds=2)
    yield launch("Python: launch with 2 CuPy arrays and 2 numbers", _with_cupy_arrays, seconds=2)
