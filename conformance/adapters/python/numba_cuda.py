"""numba-cuda. Its public API loads no PTX, so the kernels are written again for cuda.jit."""

import functools
from typing import Any, NamedTuple

import numba
import numba_cuda
import numpy
from cupact_bridge import (
    Adapter,
    Address,
    Convertible,
    Copy,
    ForeignArray,
    HostFunction,
    Lacking,
    Launch,
    Memory,
    Payload,
    Scalar,
    Unsupported,
    View,
    Work,
    report_unraisable_to,
)
from numba import cuda

from . import _common
from ._common import ArrayAt, require_no_attributes


def _store(out: Any, value: Any) -> None:
    out[0] = value


def _add(out: Any, value: Any) -> None:
    cuda.atomic.add(out, 0, value)


def _append(log: Any, value: Any) -> None:
    log[1 + cuda.atomic.add(log, 0, 1)] = value


def _saxpy(y: Any, x: Any, a: Any, n: Any) -> None:
    i = cuda.grid(1)
    if i < n:
        y[i] += a * x[i]


def _report_geometry(out: Any) -> None:
    out[0], out[1], out[2] = cuda.gridDim.x, cuda.gridDim.y, cuda.gridDim.z
    out[3], out[4], out[5] = cuda.blockDim.x, cuda.blockDim.y, cuda.blockDim.z
    out[6] = out[7] = out[8] = 1
    out[9] = cuda.shared.array(0, numpy.uint8).size


def _echo_pointer(out: Any, value: Any) -> None:
    out[0] = value.size  # A kernel sees no address, so this only stands for a use of the memory.


# A body, the element type of its arrays, and its parameters.
_KERNELS = {
    "store": (_store, "int32", "int32[::1], int32"),
    "add": (_add, "int32", "int32[::1], int32"),
    "append": (_append, "int32", "int32[::1], int32"),
    "saxpy": (_saxpy, "float32", "float32[::1], float32[::1], float32, int32"),
    "report_geometry": (_report_geometry, "uint32", "uint32[::1]"),
    "echo_unsigned": (_store, "uint32", "uint32[::1], uint32"),
    "echo_half": (_store, "float16", "float16[::1], float16"),
    "echo_float": (_store, "float32", "float32[::1], float32"),
    "echo_double": (_store, "float64", "float64[::1], float64"),
    "echo_pointer": (_echo_pointer, "int32", "int32[::1], int32[::1]"),
}


class _Kernel(NamedTuple):
    dispatcher: Any
    typestr: str


def _compile(name: str) -> _Kernel:
    if name not in _KERNELS:
        raise Unsupported(f"the kernel {name} is not written for Numba")
    body, dtype, parameters = _KERNELS[name]
    return _Kernel(cuda.jit(f"void({parameters})")(body), numpy.dtype(dtype).str)


# Compiled once, like the kernels that a module defines.
_shared = functools.cache(_compile)


def _argument(value: object, typestr: str) -> object:
    match value:
        case Address():
            return cuda.as_cuda_array(ArrayAt(value.value, typestr))
        case Scalar():
            return value.as_numpy(numpy)
        case ForeignArray(memory="pageable"):
            raise Lacking("a kernel gets a copy of a host array, never the array")
        case Convertible():
            raise Lacking("a kernel's arguments are not converted by __index__")
    return value


def _launch(stream: Any, work: Launch) -> None:
    (dispatcher, typestr), config = work.kernel, work.config
    require_no_attributes(config)
    if config.cooperative:
        raise Lacking("a kernel's code decides whether its launches are cooperative")
    args = [_argument(value, typestr) for value in work.args]
    dispatcher[config.grid, config.block, stream, config.shared_bytes](*args)


class NumbaCuda(Adapter):
    adapter_version = 1
    library = numba_cuda
    errors = (TypeError,)
    lacks = (
        _common.NO_CLOSE
        | _common.NO_LISTENERS
        | _common.NO_GRAPH_EDITS
        | dict.fromkeys(("capture_begin", "capture_end", "instantiate"), "it has no graphs")
    )

    def describe(self) -> dict[str, str]:
        others = {"name": "numba-cuda", "numba": numba.__version__, "numpy": numpy.__version__}
        return super().describe() | others

    def library_compile(self) -> object:
        return functools.cache(_compile)

    def kernel_get(self, library: Any, name: str, signature: str) -> object:
        return (library or _shared)(name)

    def kernel_tuned(self) -> _Kernel:
        return _Kernel(cuda.jit(_store), "<i4")

    def stream_create(self, device: int) -> object:
        with cuda.gpus[device]:
            return cuda.stream()

    def stream_adopt(self, device: int, handle: int) -> object:
        with cuda.gpus[device]:
            return cuda.external_stream(handle)

    def buffer_create(self, device: int, memory: Memory, size: int) -> object:
        allocate = cuda.mapped_array if memory == "pinned" else cuda.device_array
        with cuda.gpus[device]:
            return allocate((size + 3) // 4, numpy.int32)

    def buffer_adopt(self, array: ForeignArray) -> object:
        return cuda.as_cuda_array(array)

    def array_view(self, array: ForeignArray, view: View) -> object:
        return array.transposed() if view == "transposed" else _common.negated(array)

    def handle(self, thing: Any) -> int:
        if cuda.is_cuda_array(thing):
            return int(thing.__cuda_array_interface__["data"][0])
        return int(thing.__cuda_stream__()[1])

    def enqueue(self, stream: Any, work: Work) -> None:
        match work:
            case Launch():
                _launch(stream, work)
            case HostFunction() if not hasattr(stream.handle, "value"):
                # It would fail every case that has a callback, whatever the case's rule.
                raise Unsupported("in this release add_callback() always raises AttributeError")
            case HostFunction(payload):
                stream.add_callback(lambda stream, status, run: run(), payload)
            case Copy(numpy.ndarray() as to, source):
                source.copy_to_host(numpy.asarray(to), stream)
            case Copy(to, source):
                to.copy_to_device(source, stream)
            case _:
                raise Lacking("a stream takes no fill and no graph")

    def enqueue_unnamed(self, work: Launch) -> None:
        _launch(0, work)

    def stream_wait(self, stream: Any) -> None:
        stream.synchronize()

    def device_wait(self, device: int) -> None:
        with cuda.gpus[device]:
            cuda.synchronize()

    def set_error_hook(self, payload: Payload) -> None:
        report_unraisable_to(payload, UserWarning)
