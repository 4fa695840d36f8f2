"""Every other operation, as steps in the life of `count` objects.

For each function here, C has the same steps as bare_NAME and our_NAME.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cupact
import kernels
from contest import Contest, Entries
from peers import nothing
from record import BARE, FROM_C, FROM_PYTHON
from timing import stepped
from world import World

Steps = Iterator[str]


def _drop(objects: list[Any]) -> str:
    objects.clear()
    cupact.drain()
    return "drop and drain"


def _each(objects: list[Any], method: Callable[..., object], *args: object) -> None:
    for one in objects:
        method(one, *args)


def libraries(_: World, count: int) -> Steps:
    ptx = kernels.ptx(4)
    yield ""
    made = [cupact.Library(ptx) for _ in range(count)]
    yield "load"
    _each(made, cupact.Library.variable, "variable")
    yield "find a variable"
    _drop(made)
    cupact.synchronize()
    yield "drop and unload"


def lookups(world: World, count: int) -> Steps:
    library = world.once(cupact.Library, kernels.ptx(4))
    name, signature = kernels.name(4), kernels.signature(4)
    yield ""
    made = [library.kernel(name, signature) for _ in range(count)]
    yield "look up"
    yield _drop(made)


def streams(world: World, count: int) -> Steps:
    other = world.stream()
    yield ""
    made = [cupact.Stream() for _ in range(count)]
    yield "make"
    _each(made, cupact.Stream.query)
    yield "query"
    _each(made, cupact.Stream.wait, other)
    yield "wait for another"
    _each(made, cupact.Stream.synchronize)
    yield "synchronize"
    yield _drop(made)


def events(world: World, count: int) -> Steps:
    stream = world.stream()
    yield ""
    made = [cupact.Event() for _ in range(count)]
    yield "make"
    _each(made, cupact.Event.record, stream)
    yield "record"
    _each(made, stream.wait)
    yield "wait on a stream"
    _each(made, cupact.Event.synchronize)
    yield "synchronize"
    _each(made, cupact.Event.query)
    yield "query"
    yield _drop(made)


def buffers(_: World, count: int, pinned: bool = False) -> Steps:
    made = [cupact.Buffer(256, pinned=pinned) for _ in range(count)]
    yield "make"
    yield _drop(made)


def copies(world: World, count: int) -> Steps:
    stream, (y, x), host = world.stream(), world.buffers, bytearray(256)
    yield ""
    for _ in range(count):
        cupact.fill(x, 0, stream)
    yield "fill"
    for _ in range(count):
        cupact.copy(y, x, stream)
    yield "copy"
    stream.synchronize()
    yield ""
    for _ in range(count):
        cupact.copy(host, y, stream)
    yield "copy to the host"


def waits(_: World, count: int) -> Steps:
    for wait, step in (
        (cupact.synchronize, "synchronize an idle device"),
        (cupact.drain, "drain nothing"),
        (cupact.trim, "trim nothing"),
    ):
        for _turn in range(count):
            wait()
        yield step


def host_functions(world: World, count: int) -> Steps:
    stream = world.stream()
    yield ""
    for _ in range(count):
        stream.host_function(nothing)
    stream.synchronize()
    yield "queue and run"


def completions(world: World, count: int) -> Steps:
    stream = world.stream()
    yield ""
    for _ in range(count):
        last = stream.on_completion(nothing)
    last.result()
    yield "queue and run"


def listeners(listen: Callable[[Any], cupact.Listener], _: World, count: int) -> Steps:
    made = [listen(nothing) for _ in range(count)]
    yield "register"
    _each(made, cupact.Listener.remove)
    yield "remove"


def _work(world: World) -> tuple[Any, ...]:
    return world.kernel()[1, 1], *world.buffers, 2.0, 1


def _chain(count: int, work: tuple[Any, ...]) -> cupact.Graph:
    graph = cupact.Graph()
    launcher, y, x, a, n = work
    node = graph.add(launcher, y, x, a, n)
    for _ in range(count - 1):
        node = graph.add(launcher, y, x, a, n, after=node)
    return graph


def graphs(world: World, count: int) -> Steps:
    work = _work(world)
    yield ""
    made: list[Any] = [_chain(count, work)]
    yield "add"
    made.append(made[0].clone())
    yield "clone"
    made.append(made[0].instantiate())
    yield "instantiate"
    made[2].update(made[1])
    yield "update"
    yield _drop(made)


def captures(world: World, count: int) -> Steps:
    stream, (launch, y, x, a, n) = world.stream(), _work(world)
    yield ""
    made = [stream.begin_capture()]
    for _ in range(count):
        launch(y, x, a, n)
    made[0].end_capture()
    yield "capture"
    yield _drop(made)


def edits(world: World, count: int) -> Steps:
    stream, work = world.stream(), _work(world)
    graph = _chain(count, work)
    nodes, executable, last = graph.nodes(), graph.instantiate(), graph.add(*work)
    executable.launch(stream)
    stream.synchronize()
    yield ""
    executable.launch(stream)
    yield "launch"
    _each(nodes, executable.edit, *work)
    yield "edit the executable"
    _each(nodes, graph.edit, *work)
    yield "edit the graph"
    _each(nodes, graph.connect, last)
    yield "connect"
    _each(nodes, graph.disconnect, last)
    yield "disconnect"
    _each(nodes, graph.remove)
    yield "remove"


_Life = Callable[[World, int], Steps]
_FEW, _MANY = (1, 100), (1, 100, 100_000)
# A target judges these, so even the largest count gets more than its warm-up round.
_JUDGED = "completions", "graphs"
_LIVES: list[tuple[str, str, _Life, tuple[int, ...]]] = [
    ("Libraries", "libraries", libraries, _FEW),
    ("Kernels with a signature", "kernels", lookups, _MANY),
    ("Streams", "streams", streams, _FEW),
    ("Events", "events", events, _MANY),
    ("Buffers", "buffers", buffers, _MANY),
    ("Pinned buffers", "pinned_buffers", partial(buffers, pinned=True), _FEW),
    ("Copies", "copies", copies, _FEW),
    ("Waits", "waits", waits, (1,)),
    ("Host functions", "host_functions", host_functions, _FEW),
    ("Completions", "completions", completions, _MANY),
    ("Log listeners", "log_listeners", partial(listeners, cupact.listen_to_log), _MANY),
    ("Device listeners", "device_listeners", partial(listeners, cupact.listen_to_device), _MANY),
    ("Nodes to edit", "edits", edits, _FEW),
    ("Captured nodes", "captures", captures, _MANY),
    ("Graph nodes", "graphs", graphs, _MANY),
]


def _entries(world: World, name: str, life: _Life, count: int) -> Entries:
    count = min(count, world.most_objects)
    return {
        BARE: lambda: world.target().steps(f"bare_{name}", count),
        FROM_C: lambda: world.target().steps(f"our_{name}", count),
        FROM_PYTHON: lambda: stepped(partial(life, world, count), count),
    }


def contests() -> Iterator[Contest]:
    for kind, name, life, counts in _LIVES:
        for count in counts:
            entries = partial(_entries, name=name, life=life, count=count)
            seconds = 0.15 if count <= 100 else 2 if name in _JUDGED else 0.5
            title, free_rounds = f"{kind}: {count:,}", int(name in _JUDGED)
            yield Contest("Operations", title, entries, 30, seconds, free_rounds)
