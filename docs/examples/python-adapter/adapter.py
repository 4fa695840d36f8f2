"""An adapter for tinycuda."""

import ctypes

import tinycuda
from cupact_bridge import Adapter, Address, Launch, Memory, Scalar, Unsupported, Work


def _argument(value: object) -> object:
    """Each value as the library's manual would pass it."""
    match value:
        case Scalar() if (typed := value.as_ctypes()) is not None:
            return typed
        case Address():
            return ctypes.c_void_p(value.value)
        case bytes():
            return (ctypes.c_char * len(value)).from_buffer_copy(value)
        case int() | float() | tinycuda.Buffer():
            return value
    raise Unsupported


class TinyCuda(Adapter):
    adapter_version = 1
    library = tinycuda

    def library_load(self, ptx: str) -> tinycuda.Module:
        return tinycuda.Module(ptx)

    def kernel_get(self, library: tinycuda.Module, name: str, signature: str) -> tinycuda.Kernel:
        return tinycuda.Kernel(library, name)

    def stream_create(self, device: int) -> tinycuda.Stream:
        if device != 0:
            raise Unsupported
        return tinycuda.Stream()

    def buffer_create(self, device: int, memory: Memory, size: int) -> tinycuda.Buffer:
        if (device, memory) != (0, "device"):
            raise Unsupported
        return tinycuda.Buffer(size)

    def handle(self, thing: tinycuda.Stream | tinycuda.Buffer) -> int:
        return thing.handle.value or 0

    def enqueue(self, stream: tinycuda.Stream, work: Work) -> None:
        if not isinstance(work, Launch):
            raise Unsupported
        config = work.config
        if any(
            [
                config.cluster,
                config.shared_bytes,
                config.priority,
                config.cooperative,
                config.dependent,
            ]
        ):
            raise Unsupported
        work.kernel.launch(stream, config.grid, config.block, *map(_argument, work.args))

    def stream_wait(self, stream: tinycuda.Stream) -> None:
        stream.synchronize()
