"""cuda.bindings' driver API. Callbacks are ctypes functions, which the caller keeps alive."""

import ctypes
from collections.abc import Callable
from typing import Any

from cuda import bindings
from cuda.bindings import driver
from cupact_bridge import (
    Adapter,
    Copy,
    Fill,
    HostFunction,
    Lacking,
    Launch,
    Memory,
    Payload,
    RunGraph,
    Source,
    Unsupported,
    Work,
    report_unraisable_to,
)

from ._bindings_work import (
    Buffer,
    Kernel,
    address_of,
    call,
    host_function,
    launch_config,
    node_parameters,
    parameters,
)
from ._common import NO_COMPLETIONS, NO_DEFERRED_FINALIZERS

_LOG_CALLBACK = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t
)
_ASYNC_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


def _use(device: int = 0) -> Any:
    """The manual asks this of each thread. Launches go without it, to show whether they need it."""
    call(driver.cuInit, 0)
    context = call(driver.cuDevicePrimaryCtxRetain, device)
    call(driver.cuCtxSetCurrent, context)
    return context


def _finds_no_log_callbacks() -> bool:
    return tuple(map(int, bindings.__version__.split(".")[:2])) < (13, 5)


class CudaBindings(Adapter):
    adapter_version = 1
    library = bindings
    raw_binding = True
    lacks = (
        NO_COMPLETIONS
        | NO_DEFERRED_FINALIZERS
        | dict.fromkeys(("buffer_adopt", "array_view"), "it takes addresses, not arrays")
    )

    def __init__(self) -> None:
        self._listeners: dict[object, tuple[Callable[[], object], object]] = {}

    def close(self, thing: Any) -> None:
        _use()
        match thing:
            case Buffer(address, _, "pinned"):
                call(driver.cuMemFreeHost, address)
            case Buffer(address):
                call(driver.cuMemFree, address)
            case driver.CUlibrary():
                call(driver.cuLibraryUnload, thing)
            case driver.CUstream():
                call(driver.cuStreamDestroy, thing)
            case driver.CUgraph():
                call(driver.cuGraphDestroy, thing)
            case driver.CUgraphExec():
                call(driver.cuGraphExecDestroy, thing)
            case _:
                raise Lacking("the driver has no call that destroys this")

    def library_load(self, ptx: str) -> object:
        _use()
        return call(driver.cuLibraryLoadData, ptx.encode() + b"\0", [], [], 0, [], [], 0)

    def kernel_get(self, library: Any, name: str, signature: str) -> Kernel:
        _use()
        kernel = call(driver.cuLibraryGetKernel, library, name.encode())
        return Kernel(call(driver.cuKernelGetFunction, kernel), signature)

    def stream_create(self, device: int) -> object:
        _use(device)
        return call(driver.cuStreamCreate, driver.CUstream_flags.CU_STREAM_NON_BLOCKING)

    def stream_adopt(self, device: int, handle: int) -> object:
        return driver.CUstream(handle)

    def buffer_create(self, device: int, memory: Memory, size: int) -> Buffer:
        _use(device)
        allocate = driver.cuMemAllocHost if memory == "pinned" else driver.cuMemAlloc
        return Buffer(int(call(allocate, size)), size, memory)

    def handle(self, thing: Any) -> int:
        return thing.address if isinstance(thing, Buffer) else int(thing)

    def enqueue(self, stream: Any, work: Work) -> None:
        if not isinstance(work, Launch):
            _use()
        match work:
            case Launch(kernel, config):
                settings = launch_config(config, stream)
                call(driver.cuLaunchKernelEx, settings, kernel.function, parameters(work), 0)
            case HostFunction(payload):
                call(driver.cuLaunchHostFunc, stream, host_function(payload), 0)
            case Copy(to, source):
                call(driver.cuMemcpyAsync, to.address, source.address, to.size, stream)
            case Fill(to, value):
                call(driver.cuMemsetD8Async, to.address, value, to.size, stream)
            case RunGraph(executable):
                call(driver.cuGraphLaunch, executable, stream)

    def enqueue_unnamed(self, work: Launch) -> None:
        _use()
        self.enqueue(driver.CUstream(0), work)

    def stream_wait(self, stream: Any) -> None:
        call(driver.cuStreamSynchronize, stream)

    def device_wait(self, device: int) -> None:
        _use(device)
        call(driver.cuCtxSynchronize)

    def listen(self, source: Source, payload: Payload) -> object:
        _use()
        listener = object()
        if source == "log":
            on_log = _LOG_CALLBACK(lambda data, level, text, length: payload(text.decode()))
            if _finds_no_log_callbacks():
                raise Unsupported("before 13.5, it never finds cuLogsRegisterCallback")
            handle = call(driver.cuLogsRegisterCallback, address_of(on_log), 0)
            self._listeners[listener] = (
                lambda: call(driver.cuLogsUnregisterCallback, handle),
                on_log,
            )
        else:
            on_event = _ASYNC_CALLBACK(lambda info, data, handle: payload("a notification"))
            handle = call(driver.cuDeviceRegisterAsyncNotification, 0, address_of(on_event), 0)
            unregister = driver.cuDeviceUnregisterAsyncNotification
            self._listeners[listener] = lambda: call(unregister, 0, handle), on_event
        return listener

    def unlisten(self, listener: Any) -> None:
        self._listeners[listener][0]()
        del self._listeners[listener]

    def set_error_hook(self, payload: Payload) -> None:
        report_unraisable_to(payload)

    def capture_begin(self, stream: Any) -> object:
        _use()
        relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        call(driver.cuStreamBeginCapture, stream, relaxed)
        return stream

    def capture_end(self, capture: Any) -> object:
        _use()
        return call(driver.cuStreamEndCapture, capture)

    def graph_create(self) -> object:
        _use()
        return call(driver.cuGraphCreate, 0)

    def graph_add(self, graph: Any, work: Work, after: Any | None) -> object:
        earlier = [] if after is None else [after]
        with node_parameters(work, _use()) as settings:
            return call(driver.cuGraphAddNode, graph, earlier, None, len(earlier), settings)

    def graph_edit(self, graph: Any, node: Any, work: Work) -> None:
        with node_parameters(work, _use()) as settings:
            call(driver.cuGraphNodeSetParams, node, settings)

    def graph_remove(self, graph: Any, node: Any) -> None:
        call(driver.cuGraphDestroyNode, node)

    def graph_clone(self, graph: Any) -> object:
        _use()
        return call(driver.cuGraphClone, graph)

    def instantiate(self, graph: Any) -> object:
        _use()
        return call(driver.cuGraphInstantiate, graph, 0)

    def executable_update(self, executable: Any, graph: Any) -> None:
        _use()
        call(driver.cuGraphExecUpdate, executable, graph)

    def executable_edit(self, executable: Any, node: Any, work: Work) -> None:
        with node_parameters(work, _use()) as settings:
            call(driver.cuGraphExecNodeSetParams, executable, node, settings)
