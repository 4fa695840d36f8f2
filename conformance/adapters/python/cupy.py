"""CuPy, with its default memory pools. Its graphs come from a capture, already instantiated."""

import os
from dataclasses import dataclass
from typing import Any

import cupy
import numpy
from cupact_bridge import (
    Adapter,
    Address,
    Convertible,
    Copy,
    Fill,
    ForeignArray,
    HostFunction,
    Lacking,
    Launch,
    Memory,
    Payload,
    RunGraph,
    Scalar,
    Unsupported,
    View,
    Work,
    report_unraisable_to,
)

from . import _common
from ._common import require_no_attributes

_STORE = 'extern "C" __global__ void store(int* out, int value) { *out = value; }'


@dataclass(frozen=True)
class _ForeignStream:
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def _argument(value: object) -> object:
    match value:
        case Scalar(dtype="bfloat16"):
            import ml_dtypes  # CuPy's bfloat16 is this package's.

            return numpy.frombuffer(value.data, ml_dtypes.bfloat16)[0]
        case Scalar():
            return value.as_numpy(numpy)
        case Address():
            return numpy.uintp(value.value)
        case bytes():
            return numpy.frombuffer(value, [("bytes", numpy.uint8, len(value))])
        case ForeignArray(memory="pageable"):
            return numpy.asarray(value)
        case ForeignArray():
            return cupy.asarray(value)
        case Convertible() | cupy.cuda.PinnedMemoryPointer():
            raise Lacking("a RawKernel takes numbers and device arrays, and no such argument")
    return value


def _launch(work: Launch) -> None:
    kernel, config = work.kernel, work.config
    require_no_attributes(config)
    if config.cooperative:
        module = cupy.RawModule(path=kernel.file_path, enable_cooperative_groups=True)
        kernel = module.get_function(kernel.name)
    args = tuple(map(_argument, work.args))
    kernel(config.grid, config.block, args, shared_mem=config.shared_bytes)


class CuPy(Adapter):
    adapter_version = 1
    library = cupy
    lacks = (
        _common.NO_CLOSE
        | _common.NO_COMPLETIONS
        | _common.NO_LISTENERS
        | _common.NO_GRAPH_EDITS
        | _common.NO_DEFERRED_FINALIZERS
    )

    def library_load(self, ptx: str) -> object:
        file = os.memfd_create("ptx")  # RawModule takes PTX by its path, and caches it by that.
        os.write(file, ptx.encode())
        return cupy.RawModule(path=f"/proc/self/fd/{file}")

    def kernel_get(self, library: Any, name: str, signature: str) -> object:
        return library.get_function(name)

    def kernel_tuned(self) -> object:
        return cupy.RawKernel(_STORE, "store")

    def stream_create(self, device: int) -> object:
        with cupy.cuda.Device(device):
            return cupy.cuda.Stream(non_blocking=True)

    def stream_adopt(self, device: int, handle: int) -> object:
        return cupy.cuda.Stream.from_external(_ForeignStream(handle))

    def buffer_create(self, device: int, memory: Memory, size: int) -> object:
        with cupy.cuda.Device(device):
            if memory == "pinned":
                return cupy.cuda.alloc_pinned_memory(size)
            return cupy.empty(size, numpy.uint8)

    def buffer_adopt(self, array: ForeignArray) -> object:
        return cupy.asarray(array)

    def array_view(self, array: ForeignArray, view: View) -> object:
        if view == "negated":
            raise Lacking("a RawKernel takes only CuPy's arrays, which negate at once")
        return cupy.asarray(array).reshape(2, 2).T

    def handle(self, thing: Any) -> int:
        return int(thing.data.ptr if isinstance(thing, cupy.ndarray) else thing.ptr)

    def enqueue(self, stream: Any, work: Work) -> None:
        with stream:
            match work:
                case Launch():
                    _launch(work)
                case HostFunction(payload):
                    stream.launch_host_func(payload, None)
                case Copy(cupy.ndarray() as to, cupy.ndarray() as source):
                    to.data.copy_from_device_async(source.data, to.nbytes)
                case Copy(cupy.ndarray() as to, source):
                    to.data.copy_from_host_async(source.ptr, to.nbytes)
                case Copy(to, cupy.ndarray() as source):
                    source.data.copy_to_host_async(to.ptr, source.nbytes)
                case Fill(cupy.ndarray() as to, value):
                    to.data.memset_async(value, to.nbytes)
                case RunGraph(graph):
                    graph.launch()
                case _:
                    raise Unsupported("a copy or a fill needs a device array")

    def enqueue_unnamed(self, work: Launch) -> None:
        _launch(work)

    def stream_select(self, stream: Any) -> None:
        stream.use()

    def stream_wait(self, stream: Any) -> None:
        stream.synchronize()

    def device_wait(self, device: int) -> None:
        cupy.cuda.Device(device).synchronize()

    def set_error_hook(self, payload: Payload) -> None:
        report_unraisable_to(payload)

    def capture_begin(self, stream: Any) -> object:
        stream.begin_capture()
        return stream

    def capture_end(self, capture: Any) -> object:
        return capture.end_capture()

    def instantiate(self, graph: Any) -> object:
        return graph

    def trim(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()
        cupy.get_default_pinned_memory_pool().free_all_blocks()
