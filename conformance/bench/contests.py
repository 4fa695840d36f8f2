"""What is timed."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import cupact
from native import Native
from timing import Contest, Loop, calls, together

BARE = "bare driver, from C"


@contextmanager
def leaving_out(what: str) -> Iterator[None]:
    """A peer that is missing or fails is named, and the rest goes on."""
    try:
        yield
    except Exception as error:
        print(f"Left out {what}: {error!r}", file=sys.stderr)


def from_c(native: Native) -> Iterator[Contest]:
    def loops(arguments: int, **functions: str) -> dict[str, Loop]:
        target = native.target(arguments)
        names = {"bare": BARE, "ours": "cupact", "keeping": "cupact, keeping buffers"}
        return {names[key]: native.loop(function, target) for key, function in functions.items()}

    for arguments in (0, 4, 16, 512):
        keeping = {"keeping": "keeping_launches"} if arguments in (4, 16) else {}
        launches = loops(arguments, bare="bare_launches", ours="checked_launches", **keeping)
        yield Contest(f"C: launch with {arguments} arguments", launches)
    buffers = loops(4, bare="bare_buffers", ours="our_buffers")
    yield Contest("C: make and drop a buffer", buffers, rounds=20)
    callbacks = loops(4, bare="bare_callbacks", ours="our_completions")
    yield Contest("C: completion callback, against a host function", callbacks, rounds=10)
    for nodes, rounds in ((100, 20), (10000, 3)):
        graphs = loops(4, bare="bare_graph", ours="our_graph")
        yield Contest(f"C: capture, instantiate and drop, a node of {nodes}", graphs, nodes, rounds)


def _then(loop: Loop, stream: cupact.Stream) -> Loop:
    return lambda count: (loop(count), stream.synchronize())  # type: ignore[func-returns-value]


def from_python(native: Native, contestants: dict[str, object]) -> Iterator[Contest]:
    def entries(work: str, *args: object) -> dict[str, Loop]:
        loops = {}
        for name, contestant in contestants.items():
            if hasattr(contestant, work):
                with leaving_out(f"{name} in {work}"):
                    loop = getattr(contestant, work)(*args)
                    loop(1)
                    loops[name] = loop
        return loops

    def bare(stream: int, arguments: int = 4) -> dict[str, Loop]:
        return {BARE: native.loop("bare_launches", native.target(arguments, stream))}

    streams, buffer = [cupact.Stream() for _ in range(8)], cupact.Buffer(256)
    stream, address = streams[0].handle, buffer.address
    for arguments in (4, 16):
        loops = bare(stream, arguments) | entries("numbers", stream, address, arguments)
        yield Contest(f"Python: launch with {arguments} numbers and addresses", loops)

    with leaving_out("PyTorch"):
        import torch

        with torch.cuda.stream(torch.cuda.ExternalStream(stream)):
            tensors = [torch.zeros(64, device="cuda") for _ in range(2)]
            loops = bare(stream) | entries("torch_tensors", stream, *tensors)
            yield Contest("Python: launch with 2 PyTorch tensors and 2 numbers", loops)
    with leaving_out("CuPy"):
        import cupy

        with cupy.cuda.ExternalStream(stream):
            arrays = [cupy.empty(64, "float32") for _ in range(2)]
            loops = bare(stream) | entries("cupy_arrays", stream, *arrays)
            yield Contest("Python: launch with 2 CuPy arrays and 2 numbers", loops)

    for threads in (4, 8):
        each = [
            bare(s.handle) | entries("numbers", s.handle, address, 4) for s in streams[:threads]
        ]
        loops = {name: together([own[name] for own in each]) for name in each[0]}
        yield Contest(f"Python: launch on {threads} threads", loops, 2000 * threads, 3)

    loops = {BARE: native.loop("bare_callbacks", native.target(4, stream))}
    loops |= {n: _then(loop, streams[0]) for n, loop in entries("host_functions", stream).items()}
    yield Contest("Python: host function", loops, rounds=10)
    yield Contest(
        "Python: add a graph node with a buffer", entries("graph_nodes", address), rounds=20
    )
    loops = bare(stream) | entries("replay", stream, address)
    yield Contest("Python: replay 100 kernels with new arguments, a kernel", loops)


def imports() -> Contest:
    def start(code: str) -> Loop:
        return calls(subprocess.check_call, [sys.executable, "-c", f"import sys; {code}"])

    loops = {"no import": start(""), "cupact": start(f"sys.path[:] = {sys.path}; import cupact")}
    if find_spec("cuda") and find_spec("cuda.core"):
        loops["cuda.core"] = start("import cuda.core")
    return Contest("Start Python and import", loops, 1, 3)
