"""cupact's own Python module."""

import ctypes
from typing import Any

import cupact
from cupact_bridge import (
    Adapter,
    Address,
    Copy,
    Fill,
    FinalizerThread,
    ForeignArray,
    HostFunction,
    Launch,
    Memory,
    Payload,
    RunGraph,
    Scalar,
    Source,
    View,
    Work,
    report_unraisable_to,
)

from ._common import negated


def _argument(value: object) -> object:
    match value:
        case Scalar(dtype="float16" | "bfloat16" | "complex64" | "complex128"):
            return value.value
        case Scalar():
            return value.as_ctypes()
        case Address():
            return ctypes.c_void_p(value.value)
    return value


def _call(work: Work, stream: cupact.Stream | None = None) -> tuple[Any, ...]:
    """What one would call, and its arguments, which is how a node takes its work."""
    match work:
        case Launch(kernel, config, args):
            launcher = kernel.configure(
                config.grid,
                config.block,
                stream,
                config.shared_bytes,
                cluster=config.cluster,
                priority=config.priority,
                cooperative=config.cooperative,
                dependent=config.dependent,
            )
            return launcher, *map(_argument, args)
        case HostFunction(payload):
            return (payload,)
        case Copy(to, source):
            return cupact.copy, to, source
        case Fill(to, value):
            return cupact.fill, to, bytes([value])
        case RunGraph(graph):
            return (graph,)


class Cupact(Adapter):
    adapter_version = 1
    library = cupact
    errors = (cupact.Error, TypeError, ValueError)
    _finalizer_thread = FinalizerThread.LIBRARY

    def close(self, thing: Any) -> None:
        thing.close()

    def library_load(self, ptx: str) -> cupact.Library:
        return cupact.Library(ptx.encode())

    def kernel_get(self, library: cupact.Library, name: str, signature: str) -> cupact.Kernel:
        return library.kernel(name, signature)

    def stream_create(self, device: int) -> cupact.Stream:
        return cupact.Stream(device)

    def stream_adopt(self, device: int, handle: int) -> cupact.Stream:
        return cupact.Stream.adopt(handle, device=device)

    def buffer_create(self, device: int, memory: Memory, size: int) -> cupact.Buffer:
        return cupact.Buffer(size, device=device, pinned=memory == "pinned")

    def buffer_adopt(self, array: ForeignArray) -> cupact.Buffer:
        return cupact.Buffer.adopt(array)

    def array_view(self, array: ForeignArray, view: View) -> object:
        return array.transposed() if view == "transposed" else negated(array)

    def handle(self, thing: cupact.Stream | cupact.Buffer) -> int:
        return thing.handle if isinstance(thing, cupact.Stream) else thing.address

    def enqueue(self, stream: cupact.Stream, work: Work) -> None:
        function, *args = _call(work, stream)
        match work:
            case Launch():
                function(*args)
            case HostFunction():
                stream.host_function(function)
            case RunGraph():
                function.launch(stream)
            case _:
                function(*args, stream)

    def enqueue_unnamed(self, work: Launch) -> None:
        launcher, *args = _call(work)
        launcher(*args)

    def stream_wait(self, stream: cupact.Stream) -> None:
        stream.synchronize()

    def device_wait(self, device: int) -> None:
        cupact.synchronize(device)

    def on_completion(self, stream: cupact.Stream, payload: Payload) -> object:
        return stream.on_completion(payload)

    def completion_wait(self, completion: "cupact.Completion") -> None:
        completion.result()

    def listen(self, source: Source, payload: Payload) -> cupact.Listener:
        if source == "log":
            return cupact.listen_to_log(payload)
        return cupact.listen_to_device(payload, 0)

    def unlisten(self, listener: cupact.Listener) -> None:
        listener.remove()

    def set_error_hook(self, payload: Payload) -> None:
        report_unraisable_to(payload, cupact.CleanupWarning)

    def capture_begin(self, stream: cupact.Stream) -> cupact.Graph:
        return stream.begin_capture()

    def capture_end(self, capture: cupact.Graph) -> cupact.Graph:
        capture.end_capture()
        return capture

    def graph_create(self) -> cupact.Graph:
        return cupact.Graph(0)

    def graph_add(self, graph: cupact.Graph, work: Work, after: int | None) -> int:
        return graph.add(*_call(work), after=() if after is None else after)

    def graph_edit(self, graph: cupact.Graph, node: int, work: Work) -> None:
        graph.edit(node, *_call(work))

    def graph_remove(self, graph: cupact.Graph, node: int) -> None:
        graph.remove(node)

    def graph_clone(self, graph: cupact.Graph) -> cupact.Graph:
        return graph.clone()

    def instantiate(self, graph: cupact.Graph) -> cupact.Executable:
        return graph.instantiate()

    def executable_update(self, executable: cupact.Executable, graph: cupact.Graph) -> None:
        executable.update(graph)

    def executable_edit(self, executable: cupact.Executable, node: int, work: Work) -> None:
        executable.edit(node, *_call(work))

    def drain(self) -> None:
        cupact.drain()

    def trim(self) -> None:
        cupact.trim()

    def finalizer_thread(self) -> FinalizerThread:
        return self._finalizer_thread

    def finalize_on_main_thread(self) -> None:
        cupact.finalize_on_main_thread()
        self._finalizer_thread = FinalizerThread.MAIN_BY_REQUEST
