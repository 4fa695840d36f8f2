"""PyTorch. Its own operator stands in for the kernel `add`, which most cases launch.

Its public API loads no PTX. The other kernels are written in Triton, as its manual suggests, so
what becomes of their arguments is Triton's doing.
"""

from typing import Any, NamedTuple

import torch
from cupact_bridge import (
    Adapter,
    Address,
    Config,
    Copy,
    Fill,
    ForeignArray,
    Lacking,
    Launch,
    Memory,
    Payload,
    RunGraph,
    Scalar,
    View,
    Work,
    report_unraisable_to,
)

from . import _common
from .triton import Triton

_LEGACY_STREAM = 1
_ONE_THREAD = Config((1, 1, 1), (1, 1, 1), None, 0, 0, False, False)


class _Kernel(NamedTuple):
    in_triton: Any
    has_operator: bool = False


def _first_word(value: object) -> Any:
    match value:
        case Address():
            return torch.as_tensor(_common.ArrayAt(value.value, "<i4"))
        case ForeignArray():
            return torch.from_dlpack(value)
        case torch.Tensor():
            return value.view(torch.int32)[:1]


def _typed(value: object, element: Any) -> object:
    """A buffer is a tensor of bytes, which passes for any type."""
    if isinstance(value, torch.Tensor) and value.dtype == torch.uint8:
        return value.view(element)
    return value


class PyTorch(Adapter):
    adapter_version = 1
    library = torch
    errors = (RuntimeError,)
    lacks = (
        _common.NO_CLOSE
        | _common.NO_COMPLETIONS
        | _common.NO_LISTENERS
        | _common.NO_GRAPH_EDITS
        | _common.NO_DEFERRED_FINALIZERS
    )

    def __init__(self) -> None:
        self._triton = Triton()

    def describe(self) -> dict[str, str]:
        return super().describe() | {"triton": self._triton.describe()["version"]}

    def library_compile(self) -> object:
        return self._triton.library_compile()

    def kernel_get(self, library: Any, name: str, signature: str) -> _Kernel:
        in_triton = self._triton.kernel_get(library, name, signature)
        return _Kernel(in_triton, has_operator=library is None and name == "add")

    def _launch(self, work: Launch) -> None:
        """On the current stream. An operator has its own configuration, and needs device memory."""
        match work:
            case Launch(_Kernel(has_operator=True), config, (target, Scalar() as value)) if (
                config == _ONE_THREAD and (out := _first_word(target)).is_cuda
            ):
                out.add_(value.value)
            case Launch(_Kernel(kernel), config, args):
                typed = tuple(_typed(value, kernel.element) for value in args)
                self._triton.enqueue_unnamed(Launch(kernel, config, typed))

    def stream_create(self, device: int) -> object:
        return torch.cuda.Stream(device)

    def stream_adopt(self, device: int, handle: int) -> object:
        if handle == _LEGACY_STREAM:
            return torch.cuda.default_stream(device)
        return torch.cuda.ExternalStream(handle, device)

    def buffer_create(self, device: int, memory: Memory, size: int) -> object:
        if memory == "pinned":
            return torch.empty(size, dtype=torch.uint8, pin_memory=True)
        return torch.empty(size, dtype=torch.uint8, device=device)

    def buffer_adopt(self, array: ForeignArray) -> object:
        return torch.as_tensor(array).view(torch.uint8)

    def array_view(self, array: ForeignArray, view: View) -> object:
        return (
            torch.from_dlpack(array.transposed())
            if view == "transposed"
            else _common.negated(array)
        )

    def handle(self, thing: Any) -> int:
        return int(thing.data_ptr() if isinstance(thing, torch.Tensor) else thing.cuda_stream)

    def enqueue(self, stream: Any, work: Work) -> None:
        with torch.cuda.stream(stream):
            match work:
                case Launch():
                    self._launch(work)
                case Copy(to, source):
                    to.copy_(source, non_blocking=True)
                case Fill(to, value) if to.is_cuda:
                    to.fill_(value)
                case RunGraph(graph):
                    graph.replay()
                case _:
                    raise Lacking("a stream runs no host function, and fills no host memory")

    def enqueue_unnamed(self, work: Launch) -> None:
        self._launch(work)

    def stream_select(self, stream: Any) -> None:
        torch.cuda.set_stream(stream)

    def stream_wait(self, stream: Any) -> None:
        stream.synchronize()

    def device_wait(self, device: int) -> None:
        torch.cuda.synchronize(device)

    def set_error_hook(self, payload: Payload) -> None:
        report_unraisable_to(payload, UserWarning)

    def capture_begin(self, stream: Any) -> object:
        """The graph goes with capture_end(), so that the capture does not keep it."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(stream):
            graph.capture_begin()
        return [stream, graph]

    def capture_end(self, capture: Any) -> object:
        graph = capture.pop()
        with torch.cuda.stream(capture[0]):
            graph.capture_end()
        return graph

    def instantiate(self, graph: Any) -> object:
        return graph  # capture_end() has done it.

    def trim(self) -> None:
        torch.cuda.empty_cache()
