"""The helper for PyTorch 2.6 and later."""

import bisect
import functools
from collections.abc import Callable
from typing import Any

from cupact import _native

from . import Capture, Helper

_LEGACY_STREAM = 1
_STREAMS_PER_PRIORITY = 32
_DEFAULT_POOL = (0, 0)
_SMALL_REQUEST_BYTES = 1 << 20

_Pool = tuple[int, int]


def _private(torch: Any, *names: str) -> Any:
    """The first of these functions that this release has, or None."""
    return next((getattr(torch._C, name) for name in names if hasattr(torch._C, name)), None)


class _Segments:
    """The allocator's segments on one device. A snapshot is slow, so the last one is kept."""

    def __init__(self, cuda: Any, device: int) -> None:
        self._cuda, self._device = cuda, device
        self._freed_bytes = 0
        # Their addresses in order, and the segments.
        self.known: tuple[list[int], list[Any]] = [], []

    def forget_if_stale(self) -> None:
        """An address comes to another pool only after its segment has been freed."""
        stats = self._cuda.memory_stats_as_nested_dict(self._device)
        totals = stats["reserved_bytes"]["all"]
        freed_bytes = totals["freed"]
        was_reset = totals["allocated"] - freed_bytes != totals["current"]
        if was_reset or freed_bytes != self._freed_bytes:
            self.known, self._freed_bytes = ([], []), freed_bytes

    def at(self, address: int) -> Any:
        for is_new in False, True:
            if is_new:
                found = sorted(self._cuda.memory_snapshot(), key=lambda each: each["address"])
                self.known = [segment["address"] for segment in found], found
            starts, segments = self.known
            index = bisect.bisect(starts, address) - 1
            if index >= 0 and address - starts[index] < segments[index]["total_size"]:
                return segments[index]
        return {"segment_pool_id": _DEFAULT_POOL}


class _CaptureMemory:
    """Tells which addresses are in the pool of one capture."""

    def __init__(
        self, cuda: Any, segments: _Segments, capture_id: int, handle: int, device: int
    ) -> None:
        self.capture_id = capture_id
        self._cuda, self._segments, self._handle, self._device = cuda, segments, handle, device
        self._own_pool: _Pool | None = None
        segments.forget_if_stale()  # The allocator frees no segment during a capture.

    def _find_own_pool(self, likely: _Pool) -> _Pool:
        """Nothing names it, so this allocates, in a size that should not make the pool grow."""
        free_kinds = {
            segment["segment_type"]
            for segment in self._segments.known[1]
            if segment["segment_pool_id"] == likely and segment["stream"] == self._handle
            if segment["active_size"] < segment["total_size"]
        }
        size = _SMALL_REQUEST_BYTES + 1 if free_kinds == {"large"} else 1
        probe = self._cuda.caching_allocator_alloc(size, self._device, self._handle)
        self._cuda.caching_allocator_delete(probe)
        own: _Pool = self._segments.at(probe)["segment_pool_id"]
        return own

    def own_segment(self, address: int) -> tuple[int, int] | None:
        segment = self._segments.at(address)
        pool = segment["segment_pool_id"]
        if pool == _DEFAULT_POOL:
            return None
        if self._own_pool is None:
            self._own_pool = self._find_own_pool(pool)
        return (segment["address"], segment["total_size"]) if pool == self._own_pool else None


class _PrivatePool:
    """The allocator gives its memory to nobody else until this is dropped."""

    def __init__(self, release: Callable[[], None]) -> None:
        self._release = release

    def __del__(self) -> None:
        self._release()


class PyTorch(Helper):
    def __init__(self, torch: Any) -> None:
        self._torch, self._cuda = torch, torch.cuda
        self.array_type = torch.Tensor
        self.current_stream = _private(torch, "_cuda_getCurrentRawStream") or self._current_handle
        self.streams: dict[int, Any] = {}
        self._pooled: dict[int, dict[int, Any]] = {}
        self._spare_pools: dict[int, list[_Pool]] = {}
        self._segments: dict[int, _Segments] = {}
        self._captures: dict[int, _CaptureMemory] = {}

    def _current_handle(self, device: int) -> int:
        return int(self._cuda.current_stream(None if device < 0 else device).cuda_stream)

    def is_in_use(self) -> bool:
        return bool(self._cuda.is_initialized())

    def start_flag(self) -> tuple[dict[str, Any], str]:
        return vars(self._cuda), "_initialized"

    def export(self, tensor: Any) -> object:
        return self._torch.to_dlpack(tensor)

    def dispatch_keys(self, tensor: Any) -> tuple[int, int, int]:
        """The address of its C++ object, its keys, and the keys of values that are still lazy."""
        native = self._torch._C
        keys = native.DispatchKey
        lazy = native.DispatchKeySet(keys.Negative) | native.DispatchKeySet(keys.Conjugate)
        return tensor._cdata, native._dispatch_keys(tensor).raw_repr(), lazy.raw_repr()

    def allocation(self, tensor: Any) -> tuple[int, int, int, str] | None:
        """Its storage's C++ object, memory and size, and a library that links the allocator."""
        if self._cuda.get_allocator_backend() != "native":
            return None
        storage = tensor.untyped_storage()
        return storage._cdata, storage.data_ptr(), len(storage), self._torch._C.__file__

    def pooled_streams(self, device: int) -> dict[int, Any]:
        """PyTorch deals these out in turn, so whole rounds leave the next one as it was."""
        if device not in self._pooled:
            found: dict[int, Any] = {}
            with self._cuda.device(device):
                lowest, highest = self._cuda.Stream.priority_range()
            for priority in range(highest, lowest + 1):
                for _ in range(2 * _STREAMS_PER_PRIORITY):
                    stream = self._cuda.Stream(device, priority)
                    found[stream.cuda_stream] = stream
            self._pooled[device] = found
        return self._pooled[device]

    def hold_stream(self, handle: int, device: int) -> Any:
        if handle == _LEGACY_STREAM:
            return self._cuda.default_stream(device)
        current = self._cuda.current_stream(device)
        # The number of a stream from elsewhere is its handle.
        if current.cuda_stream == handle and current.stream_id != handle:
            return current
        return self.pooled_streams(device).get(handle)

    def learn_stream(self, key: int, handle: int, device: int, is_preserved: bool) -> Any:
        """The stream for record_stream(), or None if that would not keep memory safely."""
        if self._cuda.get_allocator_backend() not in ("native", "cudaMallocAsync"):
            stream = None
        elif is_preserved:
            stream = self._cuda.ExternalStream(handle, device)
        else:
            stream = self.hold_stream(handle, device)
        self.streams[key] = stream
        return stream

    def own_segment(
        self, capture_id: int, handle: int, device: int, address: int
    ) -> tuple[int, int] | None:
        """The start and size of the address's segment, if that is in the capture's own pool."""
        memory = self._captures.get(handle)
        if memory is None or memory.capture_id != capture_id:
            if self._cuda.get_allocator_backend() != "native":
                return None
            segments = self._segments.setdefault(device, _Segments(self._cuda, device))
            memory = _CaptureMemory(self._cuda, segments, capture_id, handle, device)
            self._captures[handle] = memory
        return memory.own_segment(address)

    def name_stream(self, stream: Any) -> tuple[int, int] | None:
        if not isinstance(stream, self._torch.Stream) or stream.device.type != "cuda":
            return None
        fields = {
            name: getattr(stream, name) for name in ("stream_id", "device_index", "device_type")
        }
        return self._cuda.Stream(**fields).cuda_stream, stream.device_index

    def _stream_for(self, stream: _native.Stream) -> Any:
        if stream.handle == _LEGACY_STREAM:
            return self._cuda.default_stream(stream.device)
        current = self._cuda.current_stream(stream.device)
        if current.cuda_stream == stream.handle:
            return current
        return self._cuda.ExternalStream(stream.handle, stream.device)

    def wait(self, stream: _native.Stream, event: Any) -> bool | None:
        if not isinstance(event, (self._torch.Event, self._cuda.Event)):
            return None
        event.wait(self._stream_for(stream))
        return True

    def join(self, capture: Capture) -> None:
        capture.on_thread.enter_context(self._cuda.stream(self._stream_for(capture.stream)))
        device = capture.stream.device
        for_stream = _private(self._torch, "_cuda_beginAllocateCurrentStreamToPool")
        # This one also covers the streams that the thread forks off.
        for_thread = _private(self._torch, "_cuda_beginAllocateCurrentThreadToPool")
        end = _private(
            self._torch, "_cuda_endAllocateToPool", "_cuda_endAllocateCurrentStreamToPool"
        )
        release = _private(self._torch, "_cuda_releasePool")
        before = self._allocations(device)
        if not (for_stream and end and release):
            capture.at_end.callback(self._refuse_allocations, device, before)
            return
        is_counted = self._cuda.get_allocator_backend() == "native"
        spares = self._spare_pools.setdefault(device, [])

        def leave(pool: _Pool, was_spare: bool) -> None:
            """PyTorch remembers a released pool until empty_cache(), so an empty one is reused."""
            end(device, pool)
            if was_spare:
                release(device, pool)  # Each beginning counts as one more user.
            if is_counted and self._allocations(device) == before:
                spares.append(pool)
            else:
                capture.kept.append(_PrivatePool(functools.partial(release, device, pool)))

        for begin in filter(None, (for_stream, for_thread)):
            try:
                pool, was_spare = spares.pop(), True
            except IndexError:
                pool, was_spare = self._cuda.graph_pool_handle(), False
            begin(device, pool)
            capture.at_end.callback(leave, pool, was_spare)

    def _allocations(self, device: int) -> int:
        stats = self._cuda.memory_stats_as_nested_dict(device)
        return int(stats["allocation"]["all"]["allocated"])

    def _refuse_allocations(self, device: int, before: int) -> None:
        if self._allocations(device) != before:
            raise _native.CaptureError(
                "PyTorch allocated during the capture, and this release cannot set that memory "
                "aside for the graph: capture with torch.cuda.graph() instead"
            )


def attach(torch: Any) -> PyTorch | None:
    if getattr(getattr(torch, "__spec__", None), "_initializing", False):
        return None
    return (
        PyTorch(torch) if all(hasattr(torch, name) for name in ("cuda", "Tensor", "_C")) else None
    )
