"""PyTorch. Its public API loads no PTX, so operators stand in for the kernels that they can."""

from typing import Any

import torch
from cupact_bridge import (
    Adapter,
    Address,
    Config,
    Copy,
    Fill,
    ForeignArray,
    Launch,
    Memory,
    Payload,
    RunGraph,
    Scalar,
    Unsupported,
    Work,
    report_unraisable_to,
)

from ._common import ArrayAt

_LEGACY_STREAM = 1
_ONE_THREAD = Config((1, 1, 1), (1, 1, 1), None, 0, 0, False, False)
_OPERATORS = {
    "add": torch.Tensor.add_,
    "store": torch.Tensor.fill_,
    # The address's low half, which is enough where this only stands for a use of the memory.
    "echo_pointer": lambda out, value: out.fill_(value.data_ptr() % 2**31),
}


def _argument(value: object) -> Any:
    match value:
        case Address():
            return torch.as_tensor(ArrayAt(value.value, "<i4"))
        case ForeignArray():
            return torch.as_tensor(value)
        case Scalar():
            return value.value
        case torch.Tensor():
            return value.view(torch.int32)[:1]
        case int():
            return value
    raise Unsupported("the operator takes no such argument")


def _launch(work: Launch) -> None:
    if work.config != _ONE_THREAD or len(work.args) != 2:
        raise Unsupported("an operator has its own configuration and arguments")
    out, value = map(_argument, work.args)
    if not out.is_cuda:
        raise Unsupported("an operator on pinned memory runs on the CPU")
    work.kernel(out, value)


class PyTorch(Adapter):
    adapter_version = 1
    library = torch
    errors = (RuntimeError,)

    def kernel_get(self, library: None, name: str, signature: str) -> object:
        if name not in _OPERATORS:
            raise Unsupported(f"no operator stands in for the kernel {name}")
        return _OPERATORS[name]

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

    def handle(self, thing: Any) -> int:
        return int(thing.data_ptr() if isinstance(thing, torch.Tensor) else thing.cuda_stream)

    def enqueue(self, stream: Any, work: Work) -> None:
        with torch.cuda.stream(stream):
            match work:
                case Launch():
                    _launch(work)
                case Copy(to, source):
                    to.copy_(source, non_blocking=True)
                case Fill(to, value) if to.is_cuda:
                    to.fill_(value)
                case RunGraph(graph):
                    graph.replay()
                case _:
                    raise Unsupported("a stream runs no host function, and fills no host memory")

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
