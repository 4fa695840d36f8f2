"""The helper for CuPy 13 and later."""

import contextlib
import gc
from typing import Any

from cupact import _native

from . import Capture, Helper

_OLDEST_GENERATION = 2


def _release_finished(phase: str, info: dict[str, int]) -> None:
    """CuPy's pool runs a full collection before it gives up, so that is when it needs memory."""
    if phase == "start" and info["generation"] == _OLDEST_GENERATION:
        with contextlib.suppress(_native.Error):
            _native.release_finished()


class CuPy(Helper):
    def __init__(self, cupy: Any) -> None:
        self._cuda = cupy.cuda
        self.array_type = getattr(cupy, "ndarray", None)
        self.current_stream = cupy.cuda.get_current_stream

    def is_in_use(self) -> bool:
        try:
            self.current_stream(-1)
        except RuntimeError:  # Its CUDA runtime cannot start on this driver.
            return False
        return True

    def wait(self, stream: _native.Stream, event: Any) -> bool | None:
        if not isinstance(event, getattr(self._cuda, "Event", ())):
            return None
        self._cuda.runtime.streamWaitEvent(stream.handle, event.ptr)
        return True

    def hold_stream(self, handle: int, device: int) -> object:
        stream = self._cuda.get_current_stream(device)
        is_borrowed = isinstance(stream, getattr(self._cuda, "ExternalStream", ()))
        return stream if stream.ptr == handle and not is_borrowed else None

    def join(self, capture: Capture) -> None:
        cuda, stream = self._cuda, capture.stream
        if not hasattr(cuda, "MemoryPool"):
            return
        pool = cuda.MemoryPool()
        capture.kept.append(pool)
        capture.on_thread.enter_context(cuda.using_allocator(pool.malloc))
        if hasattr(cuda.Stream, "from_external"):
            theirs = cuda.Stream.from_external(stream)
        else:
            theirs = cuda.ExternalStream(stream.handle, stream.device)
        capture.on_thread.enter_context(theirs)


def attach(cupy: Any) -> CuPy | None:
    if getattr(getattr(cupy, "__spec__", None), "_initializing", False):
        return None
    if _release_finished not in gc.callbacks:
        gc.callbacks.append(_release_finished)
    return CuPy(cupy)
