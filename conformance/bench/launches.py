"""Contests of launching, from C and from Python, on one thread."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from contest import Contest, Entries
from peers import CudaBindings, CudaCore, CuPy, Triton, TvmFfi, inside
from record import ADDRESSES, BARE, BORROWED, FLOOR, IN_TURN
from timing import Loop, Trial, calls, statement, timed
from world import World

Loops = Mapping[str, Callable[[], Loop]]
# Makes so many arrays of so many floats.
_Maker = Callable[[World, int, int], list[Any]]


def entered(loops: Loops, count: int = 400) -> Entries:
    """Each loop runs once as it is set up, since a first call may compile or load code."""

    def set_up(make: Callable[[], Loop]) -> Trial:
        loop = make()
        loop(1)
        return timed(loop, count)

    return {name: partial(set_up, make) for name, make in loops.items()}


def _from_c(world: World, arguments: int) -> Entries:
    loops = {
        BARE: lambda: world.target(arguments).loop("bare_launches"),
        **world.in_each_build("cupact", lambda one: one.target(arguments).loop("checked_launches")),
    }
    if arguments in (4, 16):
        loops |= world.in_each_build(
            "cupact, keeping buffers", lambda one: one.target(arguments).loop("keeping_launches")
        )
    return entered(loops)


def with_numbers(world: World, arguments: int, stream: int = 0) -> Loops:
    target, values = world.target(arguments, stream), world.values(arguments)
    where = stream, arguments
    return {
        BARE: lambda: target.loop("bare_launches"),
        FLOOR: lambda: calls(target.builtin("bare_launcher"), *values),
        **world.in_each_build(
            "cupact", lambda one: calls(one.kernel(arguments)[1, 1, one.stream(stream)], *values)
        ),
        "cuda.core, numbers ready": lambda: world.once(CudaCore, world).numbers(*where),
        "cuda.core": lambda: world.once(CudaCore, world).numbers(*where, ready=False),
        "cuda.bindings": lambda: world.once(CudaBindings, world).numbers(*where),
        "CuPy, numbers ready": lambda: world.once(CuPy, world).numbers(*where),
        "tvm-ffi": lambda: world.once(TvmFfi, world).numbers(*where),
        "tvm-ffi, holding the GIL": lambda: world.once(TvmFfi, world).numbers(*where, False),
    }


def _with_addresses(world: World, arguments: int) -> Entries:
    return entered(with_numbers(world, arguments))


def _ours(arrays: list[Any], world: World, stream: object = None) -> Loop:
    """Two numbers follow each two arrays."""
    text = "".join(f"array{i}, array{i + 1}, a, n, " for i in range(0, len(arrays), 2))
    names = {f"array{i}": array for i, array in enumerate(arrays)}
    launch = world.kernel(2 * len(arrays))[1, 1, stream]
    return statement(f"launch({text})", launch=launch, a=2.0, n=1, **names)


def _in_turn(arrays: list[Any], world: World) -> Loop:
    names: dict[str, object] = {f"launch{i}": world.kernel(copy=i)[1, 1] for i in range(4)}
    names |= {f"array{i}": array for i, array in enumerate(arrays)}
    code = "\n".join(f"launch{i % 4}(array{i}, array{i + 8}, a, n)" for i in range(8))
    eight = statement(code, a=2.0, n=1, **names)
    return lambda count: eight(max(count // 8, 1))


def _with_arrays(world: World, arrays: list[Any]) -> Loops:
    core, target = partial(world.once, CudaCore, world), world.target(2 * len(arrays))
    values = world.values(2 * len(arrays))
    return {
        BARE: lambda: target.loop("bare_launches"),
        FLOOR: lambda: calls(target.builtin("bare_launcher"), *values),
        ADDRESSES: lambda: _ours(values[:1] * len(arrays), world, world.stream()),
        **world.in_each_build("cupact", partial(_ours, arrays)),
        BORROWED: lambda: _ours([world.cupact.borrowed(array) for array in arrays], world),
        "cuda.core, numbers ready": lambda: core().addresses_of(arrays, True),
        "cuda.core": lambda: core().addresses_of(arrays, False),
    }


def _with_two(world: World, make: _Maker, y: Any, x: Any) -> Loops:
    subscripted = "kernel[1, 1](y, x, a, n)"
    names = {"kernel": world.kernel(), "y": y, "x": x, "a": 2.0, "n": 1}
    return {
        **_with_arrays(world, [y, x]),
        "cupact, subscripted each time": lambda: statement(subscripted, **names),
        # It has arrays of its own, since an allocator remembers which streams have used one.
        "cupact, on another stream": lambda: _ours(make(world, 2, 64), world, world.stream(1)),
        **world.in_each_build(IN_TURN, partial(_in_turn, make(world, 16, 2**18))),
        "tvm-ffi": lambda: world.once(TvmFfi, world).arrays(y, x),
    }


def _beside_cupy(world: World, y: Any, x: Any) -> Loop:
    import cupy

    return inside(cupy.cuda.ExternalStream(world.stream(1).handle), _ours([y, x], world))


def _with_tensors(world: World) -> Entries:
    y, x = world.tensors()
    return entered(
        {
            **_with_two(world, World.tensors, y, x),
            "cupact, with CuPy on another stream": partial(_beside_cupy, world, y, x),
            "Triton": lambda: world.once(Triton, world).arrays(y, x, False),
            "Triton, precompiled": lambda: world.once(Triton, world).arrays(y, x, True),
        }
    )


def _with_cupy_arrays(world: World) -> Entries:
    y, x = world.cupy_arrays()
    return entered(
        {
            **_with_two(world, World.cupy_arrays, y, x),
            "CuPy, numbers ready": lambda: world.once(CuPy, world).arrays(y, x, True),
            "CuPy": lambda: world.once(CuPy, world).arrays(y, x, False),
        }
    )


def _with_sixteen(world: World, make: _Maker) -> Entries:
    return entered(_with_arrays(world, make(world, 16, 64)))


def _with_new_arrays(world: World, make: _Maker) -> Entries:
    """Every contestant also makes and drops the arrays, so the overhead is what is left."""
    like = make(world, 1, 64)[0]
    is_tensor = hasattr(like, "new_empty")
    new = partial(like.new_empty, 64) if is_tensor else partial(like.__class__, 64, like.dtype)
    loop = partial(statement, new=new, a=2.0, n=1, borrowed=world.cupact.borrowed)
    plain = partial(loop, "launch(new(), new(), a, n)")
    borrowing = partial(loop, "launch(borrowed(new()), borrowed(new()), a, n)")
    return entered(
        {
            FLOOR: lambda: plain(launch=world.target().builtin("bare_launcher")),
            **world.in_each_build("cupact", lambda one: plain(launch=one.kernel()[1, 1])),
            BORROWED: lambda: borrowing(launch=world.kernel()[1, 1]),
        }
    )


def _with_buffers(world: World) -> Entries:
    return entered(
        {
            BARE: lambda: world.target().loop("bare_launches"),
            **world.in_each_build("cupact", lambda one: _ours(one.buffers, one, one.stream())),
        }
    )


def contests() -> Iterator[Contest]:
    launch = partial(Contest, "Launches with numbers", rounds=200)
    for arguments in (0, 4, 16, 512):
        entries = partial(_from_c, arguments=arguments)
        yield launch(f"C: launch with {arguments} arguments", entries, seconds=0.5)
    for arguments in (4, 16):
        title = f"Python: launch with {arguments} numbers and addresses"
        yield launch(title, partial(_with_addresses, arguments=arguments), seconds=1.5)

    launch = partial(Contest, "Launches with arrays", rounds=200)
    yield launch("Python: launch with 2 buffers and 2 numbers", _with_buffers, seconds=0.4)
    for kind, make, with_two in (
        ("PyTorch tensors", World.tensors, _with_tensors),
        ("CuPy arrays", World.cupy_arrays, _with_cupy_arrays),
    ):
        yield launch(f"Python: launch with 2 {kind} and 2 numbers", with_two, seconds=2.5)
        yield launch(f"Python: launch with 2 new {kind}", partial(_with_new_arrays, make=make))
        yield launch(f"Python: launch with 16 {kind}", partial(_with_sixteen, make=make))
