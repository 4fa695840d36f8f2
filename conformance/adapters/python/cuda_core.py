"""cuda.core. Pinned memory comes from LegacyPinnedMemoryResource."""

import functools
from typing import Any

import numpy
from cuda import bindings, core
from cuda.core.graph import GraphBuilder, GraphDefinition
from cupact_bridge import (
    Adapter,
    Address,
    Config,
    Convertible,
    Copy,
    Fill,
    FinalizerThread,
    ForeignArray,
    HostFunction,
    Lacking,
    Launch,
    Memory,
    Payload,
    RunGraph,
    Scalar,
    Work,
    report_unraisable_to,
)

from ._common import NO_COMPLETIONS, NO_LISTENERS, require_default_shared_memory


def _use(device: int = 0) -> Any:
    """The manual asks this of each thread. Plain launches go without, to show if they need it."""
    chosen = core.Device(device)
    chosen.set_current()
    return chosen


@functools.cache
def _config(config: Config) -> Any:
    require_default_shared_memory(config)
    if config.priority:
        raise Lacking("a launch has no priority")
    per_cluster = zip(config.grid, config.cluster or (1, 1, 1), strict=True)
    return core.LaunchConfig(
        grid=tuple(blocks // size for blocks, size in per_cluster),
        cluster=config.cluster,
        block=config.block,
        shmem_size=config.shared_bytes,
        is_cooperative=config.cooperative,
        programmatic_stream_serialization=config.dependent,
    )


def _argument(value: object) -> object:
    match value:
        case Scalar(dtype="bfloat16") | bytes() | Convertible() | ForeignArray():
            raise Lacking("launch() takes numbers and buffers, and no such argument")
        case Scalar():
            return value.as_numpy(numpy)
        case Address():
            return value.value
    return value


def _definition(graph: Any) -> Any:
    return graph.graph_definition if isinstance(graph, GraphBuilder) else graph


def _update(node: Any, work: Work) -> None:
    match work:
        case Launch(kernel, config, args):
            node.update(config=_config(config), kernel=kernel, args=tuple(map(_argument, args)))
        case HostFunction(payload):
            node.update(payload)
        case Copy(to, source):
            node.update(dst=to, src=source, size=to.size)
        case Fill(to, value):
            node.update(dst=to, value=value, width=to.size)
        case RunGraph(child):
            node.update(_definition(child))


class CudaCore(Adapter):
    adapter_version = 1
    library = core
    lacks = (
        NO_COMPLETIONS
        | NO_LISTENERS
        | {
            "array_view": "launch() takes numbers and buffers, and no array",
            "enqueue_unnamed": "every launch names its stream",
            "graph_clone": "a graph cannot be copied",
            "drain": "cleanup is a pending call of Python's, which nothing waits for",
        }
    )

    def __init__(self) -> None:
        self._builders: dict[int, Any] = {}  # Of the streams that are capturing.

    def describe(self) -> dict[str, str]:
        return super().describe() | {"name": "cuda.core", "cuda.bindings": bindings.__version__}

    def close(self, thing: Any) -> None:
        if not hasattr(thing, "close"):
            raise Lacking(f"{type(thing).__name__} has no close()")
        thing.close()

    def library_load(self, ptx: str) -> object:
        return core.ObjectCode.from_ptx(ptx.encode())

    def kernel_get(self, library: Any, name: str, signature: str) -> object:
        _use()
        return library.get_kernel(name)

    def stream_create(self, device: int) -> object:
        return _use(device).create_stream()

    def stream_adopt(self, device: int, handle: int) -> object:
        _use(device)
        return core.Stream.from_handle(handle)

    def buffer_create(self, device: int, memory: Memory, size: int) -> object:
        current = _use(device)
        if memory == "pinned":
            return core.LegacyPinnedMemoryResource().allocate(size)
        buffer = current.allocate(size, stream=current.default_stream)
        current.default_stream.sync()  # Other streams may use it only after this.
        return buffer

    def buffer_adopt(self, array: ForeignArray) -> object:
        return core.Buffer.from_handle(array.address, array.length * array.itemsize, owner=array)

    def handle(self, thing: Any) -> int:
        return int(thing.handle)

    def enqueue(self, stream: Any, work: Work) -> None:
        if not isinstance(work, Launch) or work.config.cooperative:
            _use()
        match work:
            case Launch(kernel, config, args):
                core.launch(stream, _config(config), kernel, *map(_argument, args))
            case HostFunction(payload) if id(stream) in self._builders:
                self._builders[id(stream)].callback(payload)
            case HostFunction(payload):  # Only a graph can run one.
                graph = GraphDefinition()
                graph.callback(payload)
                graph.instantiate().launch(stream)
            case Copy(to, source):
                source.copy_to(to, stream=stream)
            case Fill(to, value):
                to.fill(value, stream=stream)
            case RunGraph(executable):
                executable.launch(stream)

    def stream_wait(self, stream: Any) -> None:
        stream.sync()

    def device_wait(self, device: int) -> None:
        _use(device).sync()

    def set_error_hook(self, payload: Payload) -> None:
        report_unraisable_to(payload, RuntimeWarning)

    def capture_begin(self, stream: Any) -> object:
        _use()
        self._builders[id(stream)] = stream.create_graph_builder().begin_building()
        return stream

    def capture_end(self, capture: Any) -> object:
        _use()
        return self._builders.pop(id(capture)).end_building()

    def graph_create(self) -> object:
        _use()
        return GraphDefinition()

    def graph_add(self, graph: Any, work: Work, after: Any | None) -> object:
        _use()
        place = _definition(graph) if after is None else after
        match work:
            case Launch(kernel, config, args):
                return place.launch(_config(config), kernel, *map(_argument, args))
            case HostFunction(payload):
                return place.callback(payload)
            case Copy(to, source):
                return place.memcpy(to, source, to.size)
            case Fill(to, value):
                return place.memset(to, value, to.size)
            case RunGraph(child):
                return place.embed(_definition(child))

    def graph_edit(self, graph: Any, node: Any, work: Work) -> None:
        _use()
        _update(node, work)

    def graph_remove(self, graph: Any, node: Any) -> None:
        node.destroy()

    def instantiate(self, graph: Any) -> object:
        _use()
        return graph.complete() if isinstance(graph, GraphBuilder) else graph.instantiate()

    def executable_update(self, executable: Any, graph: Any) -> None:
        _use()
        executable.update(graph)

    def executable_edit(self, executable: Any, node: Any, work: Work) -> None:
        _use()
        _update(executable[node], work)

    def finalizer_thread(self) -> FinalizerThread:
        return FinalizerThread.MAIN  # As its GRAPH_ATTACHMENTS.md says.
