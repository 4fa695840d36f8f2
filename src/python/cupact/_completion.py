"""Completions as futures. Imported on first use, since concurrent.futures is slow to import."""

import math
import os
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any

from . import _native

# Signal handlers run between waits of this length.
_SLICE_SECONDS = 0.05


class Completion(Future[None]):
    """Done once the stream's earlier work has finished and the callback has returned.

    It holds a GPU fault as its exception, can be awaited, and cannot be cancelled.
    """

    def __init__(
        self, stream: _native.Stream, callback: Callable[[_native.Error | None], object] | None
    ) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        _pending[self] = True
        try:
            self._waiter = _native._Waiter(stream, callback, self._finish)
        except BaseException:
            _pending.pop(self, None)
            raise

    def result(self, timeout: float | None = None) -> None:
        """Waits, and raises a GPU fault. Refused if a callback would have to wait. [concurrent]"""
        self._wait(timeout)
        super().result(0)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Like `result()`, but returns the fault. [concurrent]"""
        self._wait(timeout)
        return super().exception(0)

    def __await__(self) -> Generator[Any, None, None]:
        """Like `result()`, without blocking the event loop. [concurrent]"""
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def _wait(self, timeout: float | None) -> None:
        """Waits in the runtime, which refuses a wait that could never end (CALL-5, EXIT-3)."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self.done():
            left = max(deadline - time.monotonic(), 0)
            try:
                self._waiter.wait(min(left, _SLICE_SECONDS))
            except TimeoutError:
                if left <= _SLICE_SECONDS:
                    raise
            except _native.Error:
                if not self.done():
                    raise

    def _finish(self, error: _native.Error | None) -> None:
        if not _pending.pop(self, False):
            return
        if error is None:
            self.set_result(None)
        else:
            self.set_exception(error)


# Whoever removes a completion from here finishes it.
_pending: dict[Completion, bool] = {}
# In a child, their locks may be held by threads that no longer exist.
os.register_at_fork(after_in_child=_pending.clear)


def fail_pending() -> None:
    for completion in _pending.copy():
        completion._finish(_native.ShutdownError("Python is shutting down"))
