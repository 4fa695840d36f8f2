"""The helper for CuPy 13 and later."""

import contextlib
import ctypes
import gc
import sys
from typing import Any

from cupact import _native

from . import Capture, Helper

_OLDEST_GENERATION = 2


def _release_finished(phase: str, info: dict[str, int]) -> None:
    """CuPy's pool runs a full collection before it gives up, so that is when it needs memory."""
    if phase == "start" and info["generation"] == _OLDEST_GENERATION:
        with contextlib.suppress(_native.Error):
            _native.release_finished()


def _place_of(name: str, field: Any, objects: list[Any]) -> int:
    """The one offset at which each of the objects has the value of that attribute."""
    size = ctypes.sizeof(field)
    values = [getattr(each, name) for each in objects]
    numbers = [value if isinstance(value, int) else id(value) for value in values]
    end = min(type(each).__basicsize__ for each in objects) - size + 1
    (place,) = (
        place
        for place in range(object.__basicsize__, end, size)
        if [field.from_address(id(each) + place).value for each in objects] == numbers
    )
    return place


class CuPy(Helper):
    def __init__(self, cupy: Any) -> None:
        self._cuda = cupy.cuda
        self._ndarray: Any = getattr(cupy, "ndarray", None)
        self.array_type = self._ndarray
        self.current_stream = cupy.cuda.get_current_stream

    def is_in_use(self) -> bool:
        try:
            self.current_stream(-1)
        except RuntimeError:  # Its CUDA runtime cannot start on this driver.
            return False
        return True

    def field_places(self) -> tuple[int, ...] | None:
        """They are found in sample arrays, over addresses that are never used."""
        word, integer = ctypes.c_uint64, ctypes.c_int
        try:
            memories = [self._cuda.UnownedMemory(n << 20, n << 12, None, n) for n in (3, 5)]
            pointers = [self._cuda.MemoryPointer(memory, 64) for memory in memories]
            first = self._ndarray((7, 11), "float32", pointers[0])
            second = self._ndarray((3, 13), "int16", pointers[1])
            arrays = [first, second, first.T, second[:, ::2]]
            return (
                _place_of("size", word, arrays),
                _place_of("_c_contiguous", integer, arrays),
                _place_of("dtype", word, arrays),
                _place_of("data", word, arrays),
                _place_of("ptr", word, pointers),
                _place_of("device_id", integer, pointers),
                _place_of("mem", word, pointers),
                _place_of("size", word, memories),
                _place_of("num", integer, [first.dtype, second.dtype]),
            )
        except (AttributeError, RuntimeError, TypeError, ValueError):
            return None

    def stream_function(self) -> object:
        functions = getattr(sys.modules.get("cupy_backends.cuda.stream"), "__pyx_capi__", {})
        return functions.get("get_stream_ptr")

    def wait(self, stream: _native.Stream, event: Any) -> bool | None:
        if getattr(self._cuda, "Event", None) not in type(event).__mro__:
            return None
        self._cuda.runtime.streamWaitEvent(stream.handle, event.ptr)
        return True

    def hold_stream(self, handle: int, device: int) -> object:
        stream = self._cuda.get_current_stream(device)
        is_current = stream.ptr == handle
        is_borrowed = hasattr(stream, "_foreign_stream_ref") or isinstance(
            stream, getattr(self._cuda, "ExternalStream", ())
        )
        return stream if is_current and not is_borrowed else None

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
