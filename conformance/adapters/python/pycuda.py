"""PyCUDA's driver interface, in each device's primary context."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy
import pycuda
from cupact_bridge import (
    Adapter,
    Address,
    Convertible,
    Copy,
    Fill,
    ForeignArray,
    Lacking,
    Launch,
    Memory,
    Payload,
    Scalar,
    View,
    Work,
    report_unraisable_to,
)
from pycuda import driver
from pycuda.gpuarray import GPUArray

from . import _common

_NON_BLOCKING = 1
# A program makes one for each device. Threads that start together each add one, and use the first.
_contexts: dict[int, list[Any]] = {}


@contextlib.contextmanager
def _pushed(device: int = 0) -> Iterator[None]:
    """The manual asks this of each thread. Without it, even a launch fails."""
    if not _contexts.get(device):
        driver.init()
        retained = driver.Device(device).retain_primary_context()
        _contexts.setdefault(device, []).append(retained)
    _contexts[device][0].push()
    try:
        yield
    finally:
        driver.Context.pop()


def _argument(value: object) -> object:
    match value:
        case Scalar(dtype="bool"):
            return numpy.uint8(value.value)
        case Scalar(dtype="float16" | "bfloat16") | int() | float() | Convertible():
            raise Lacking("a kernel takes NumPy's sized numbers, and no half")
        case Scalar():
            return value.as_numpy(numpy)
        case Address():
            return numpy.uintp(value.value)
        case bytes():
            return numpy.frombuffer(value, numpy.uint8)  # As pycuda.gpuarray.vec makes them.
        case numpy.ndarray():
            return numpy.uintp(value.ctypes.data)  # Pinned memory has one address everywhere.
    return value


def _launch(stream: Any, work: Launch) -> None:
    config = work.config
    _common.require_no_attributes(config)
    if config.cooperative:
        raise Lacking("a launch cannot be cooperative")
    args = map(_argument, work.args)
    shared = config.shared_bytes
    work.kernel(*args, grid=config.grid, block=config.block, shared=shared, stream=stream)


def _transfer(stream: Any, work: Work) -> None:
    match work:
        case Copy(GPUArray() as to, GPUArray() as source):
            driver.memcpy_dtod_async(to.gpudata, source.gpudata, to.nbytes, stream)
        case Copy(GPUArray() as to, source):
            driver.memcpy_htod_async(to.gpudata, source, stream)
        case Copy(to, GPUArray() as source):
            driver.memcpy_dtoh_async(to, source.gpudata, stream)
        case Fill(GPUArray() as to, value):
            driver.memset_d8_async(to.gpudata, value, to.nbytes, stream)
        case _:
            raise Lacking("a stream takes no host function, and no work on host memory alone")


class PyCUDA(Adapter):
    adapter_version = 1
    library = pycuda
    errors = (driver.Error,)
    lacks = (
        _common.NO_COMPLETIONS
        | _common.NO_LISTENERS
        | _common.NO_GRAPH_EDITS
        | _common.NO_DEFERRED_FINALIZERS
        | dict.fromkeys(("capture_begin", "capture_end", "instantiate"), "it has no graphs")
        | {
            "close": "a GPUArray, a stream and a module end only with their last reference",
            "stream_adopt": "a Stream cannot be made from a handle",
            "trim": "it caches nothing, unless the caller makes a pool",
        }
    )

    def describe(self) -> dict[str, str]:
        return {"name": "PyCUDA", "version": pycuda.VERSION_TEXT}

    def library_load(self, ptx: str) -> object:
        with _pushed():
            return driver.module_from_buffer(ptx.encode())

    def kernel_get(self, library: Any, name: str, signature: str) -> object:
        with _pushed():
            return library.get_function(name)

    def stream_create(self, device: int) -> object:
        with _pushed(device):
            return driver.Stream(_NON_BLOCKING)

    def buffer_create(self, device: int, memory: Memory, size: int) -> object:
        with _pushed(device):
            if memory == "pinned":
                mapped = driver.host_alloc_flags.DEVICEMAP
                return driver.pagelocked_empty(size, numpy.uint8, mem_flags=mapped)
            return GPUArray((size,), numpy.uint8)

    def buffer_adopt(self, array: ForeignArray) -> object:
        with _pushed(array.device):
            return GPUArray((array.length,), array.dtype, gpudata=array.address, base=array)

    def array_view(self, array: ForeignArray, view: View) -> object:
        if view == "negated":
            return _common.negated(array)
        return GPUArray((2, 2), array.dtype, gpudata=array.address, base=array).T

    def handle(self, thing: Any) -> int:
        if isinstance(thing, numpy.ndarray):
            return int(thing.ctypes.data)
        return int(thing.gpudata if isinstance(thing, GPUArray) else thing.handle)

    def enqueue(self, stream: Any, work: Work) -> None:
        with _pushed():
            if isinstance(work, Launch):
                _launch(stream, work)
            else:
                _transfer(stream, work)

    def enqueue_unnamed(self, work: Launch) -> None:
        with _pushed():
            _launch(None, work)

    def stream_wait(self, stream: Any) -> None:
        with _pushed():
            stream.synchronize()

    def device_wait(self, device: int) -> None:
        with _pushed(device):
            driver.Context.synchronize()

    def set_error_hook(self, payload: Payload) -> None:
        report_unraisable_to(payload, UserWarning)
