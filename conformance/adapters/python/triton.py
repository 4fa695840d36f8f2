"""Triton. It has no streams, memory or graphs, and launches on PyTorch's current stream.

The adapter takes only streams from PyTorch, so that PyTorch's faults do not count against Triton.
"""

import functools
import inspect
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import triton
from cupact_bridge import (
    Adapter,
    Address,
    Convertible,
    ForeignArray,
    Lacking,
    Launch,
    Scalar,
    Unsupported,
    View,
    Work,
)

from . import _common, _triton_kernels

_LEGACY_STREAM = 1
_WARP = 32
# The type that each kernel's pointers point to, where that is not int32.
_ELEMENTS = {
    "saxpy": torch.float32,
    "echo_integers": torch.uint8,
    "echo_unsigned": torch.uint32,
    "echo_half": torch.float16,
    "echo_bfloat16": torch.bfloat16,
    "echo_float": torch.float32,
    "echo_double": torch.float64,
    "echo_pointer": torch.uint64,
}
_PYTORCH_OPERATIONS = (
    "buffer_create",
    "buffer_adopt",
    "stream_wait",
    "device_wait",
    "set_error_hook",
    "capture_begin",
    "capture_end",
    "instantiate",
    "trim",
)
_BEYOND_TRITON = (
    "echo_complex",
    "echo_vectors",
    "echo_padded",
    "echo_over_aligned",
    "echo_largest",
)


class _Kernel(NamedTuple):
    function: Any
    element: Any
    tuned: bool = False


@dataclass(frozen=True)
class _Pointer:
    """The manual takes anything with these two members for a pointer."""

    address: int
    dtype: Any

    def data_ptr(self) -> int:
        return self.address


def _jit(name: str) -> Any:
    """Without specialization, a new value needs no new compilation in the middle of a case."""
    body = getattr(_triton_kernels, name)
    return triton.jit(body, do_not_specialize=list(inspect.signature(body).parameters))


def _argument(value: object, element: Any) -> object:
    match value:
        case Address():
            return _Pointer(value.value, element)
        case ForeignArray():
            return torch.from_dlpack(value)
        case Scalar(dtype="float16") if math.isnan(value.value.real):
            raise Lacking("a half comes as a Python float, which has no bits of a half's NaN")
        case Scalar():
            number: Any = value.value
            return value.derive(type(number))(number)
        case bytes() | Convertible():
            raise Lacking("a kernel takes numbers and tensors, and no such argument")
    return value


def _launch(work: Launch) -> None:
    kernel, config = work.kernel, work.config
    if config.shared_bytes or config.cluster or config.priority:
        raise Lacking("the compiler chooses shared memory and clusters, and there is no priority")
    options: dict[str, int] = {
        "launch_cooperative_grid": config.cooperative,
        "launch_pdl": config.dependent,
    }
    if not kernel.tuned:
        options["num_warps"] = math.ceil(math.prod(config.block) / _WARP)
    args = [_argument(value, kernel.element) for value in work.args]
    kernel.function[config.grid](*args, **options)


class Triton(Adapter):
    adapter_version = 1
    library = triton
    lacks = (
        _common.NO_CLOSE
        | _common.NO_COMPLETIONS
        | _common.NO_LISTENERS
        | _common.NO_GRAPH_EDITS
        | _common.NO_DEFERRED_FINALIZERS
        | dict.fromkeys(_PYTORCH_OPERATIONS, "Triton only launches, and leaves this to PyTorch")
    )

    def __init__(self) -> None:
        self._shared: Any = self.library_compile()

    def describe(self) -> dict[str, str]:
        return {"name": "Triton", "version": triton.__version__, "torch": torch.__version__}

    def library_compile(self) -> object:
        return functools.cache(_jit)

    def kernel_get(self, library: Any, name: str, signature: str) -> _Kernel:
        if name in _BEYOND_TRITON:
            raise Lacking("a kernel takes no struct, vector or complex number")
        if not hasattr(_triton_kernels, name):
            raise Unsupported(f"the kernel {name} is not written for Triton")
        return _Kernel((library or self._shared)(name), _ELEMENTS.get(name, torch.int32))

    def kernel_tuned(self) -> _Kernel:
        configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]
        return _Kernel(triton.autotune(configs, key=[])(_jit("store")), torch.int32, tuned=True)

    def stream_create(self, device: int) -> object:
        return torch.cuda.Stream(device)

    def stream_adopt(self, device: int, handle: int) -> object:
        if handle == _LEGACY_STREAM:
            return torch.cuda.default_stream(device)
        return torch.cuda.ExternalStream(handle, device)

    def array_view(self, array: ForeignArray, view: View) -> object:
        if view == "transposed":
            return torch.from_dlpack(array.transposed())
        return _common.negated(array)

    def handle(self, thing: Any) -> int:
        return int(thing.cuda_stream)

    def enqueue(self, stream: Any, work: Work) -> None:
        if not isinstance(work, Launch):
            raise Lacking("Triton only launches kernels")
        with torch.cuda.stream(stream):
            _launch(work)

    def enqueue_unnamed(self, work: Launch) -> None:
        _launch(work)

    def stream_select(self, stream: Any) -> None:
        torch.cuda.set_stream(stream)
