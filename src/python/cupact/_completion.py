"""Completions as futures. Imported on first use, since concurrent.futures is slow to import.

A KeyboardInterrupt can leave any lock held that Python code takes, and the callback thread would
then wait for it for ever. So a completion has no lock. Where two threads could do the same thing,
the one that takes its entry out of a dictionary does it.
"""

import contextlib
import logging
import math
import os
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from . import _native
from ._waiters import _Waiters

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_Callback = Callable[["Completion"], object]

# Signal handlers run between waits of this length.
_SLICE_SECONDS = 0.05


class Completion(_native._CompletionBase, Future[None]):
    """Done once the stream's earlier work has finished and the callback has returned.

    It holds a GPU fault as its exception, can be awaited, and cannot be cancelled. The functions
    that wait for futures, in asyncio and in concurrent.futures, all take it.
    """

    _result = None

    def done(self) -> bool:
        """Whether it is done. [anywhere]"""
        if _is_shut_down and not self._finished:
            self._finish(_native.ShutdownError("Python is shutting down"))
        return self._finished

    def running(self) -> bool:
        """The opposite of `done()`. [anywhere]"""
        return not self.done()

    def cancel(self) -> bool:
        """Does nothing, and returns False. [anywhere]"""
        return False

    def cancelled(self) -> bool:
        """Always False. [anywhere]"""
        return False

    def result(self, timeout: float | None = None) -> None:
        """Waits, and raises a GPU fault. Refused if a callback would have to wait. [concurrent]"""
        if error := self.exception(timeout):
            raise error

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Like `result()`, but returns the fault. [concurrent]"""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self.done():
            left = max(0, deadline - time.monotonic())
            try:
                # The runtime refuses a wait that could never end (CALL-5, EXIT-3).
                self._wait(min(left, _SLICE_SECONDS))
            except TimeoutError:
                if left <= _SLICE_SECONDS and not self.done():
                    raise
            except _native.Error:
                if not self.done():
                    raise
        return self._exception

    def add_done_callback(self, fn: _Callback) -> None:
        """Calls `fn(self)` on cupact's callback thread once it is done, or now if it is.
        [anywhere]"""
        call = fn
        # asyncio.wait() does not wrap a future, and its callback is not safe on other threads.
        if getattr(fn, "__module__", None) == "asyncio.tasks":
            import asyncio

            call = partial(_call_in, asyncio.get_running_loop(), fn)
        key = object()
        self._callbacks[key] = fn, call
        if self._watch():
            self._call_back(key)

    def remove_done_callback(self, fn: _Callback) -> int:
        """Takes `fn` off the callbacks, and returns how often it was among them. [anywhere]"""
        keys = [key for key, (added, _) in self._callbacks.copy().items() if added == fn]
        return sum(self._callbacks.pop(key, None) is not None for key in keys)

    def __await__(self) -> Generator[Any, None, None]:
        """Like `result()`, without blocking the event loop. [concurrent]"""
        import asyncio

        if not self.done():
            yield from asyncio.wait([self]).__await__()  # type: ignore[type-var]
        self.result()

    def __repr__(self) -> str:
        state = "done" if self.done() else "pending"
        if self._exception:
            state = f"failed with {self._exception!r}"
        return f"<cupact.Completion at {id(self):#x}, {state}>"

    @property
    def _callbacks(self) -> dict[object, tuple[_Callback, _Callback]]:
        """Each pair is what was added, and what to call for it."""
        return cast("dict[Any, Any]", vars(self).setdefault("_callbacks", {}))

    @property
    def _untold(self) -> dict[object, bool]:
        return cast("dict[Any, Any]", vars(self).setdefault("_untold", {}))

    @property
    def _condition(self) -> _Waiters:  # type: ignore[override]
        return _Waiters(self)

    _waiters = _condition  # type: ignore[assignment]

    @property
    def _state(self) -> str:  # type: ignore[override]
        return "FINISHED" if self._condition.seems_done() else "RUNNING"

    def _tell(self, waiter: Any) -> None:
        if self._untold.pop(waiter, False):
            (waiter.add_exception if self._exception else waiter.add_result)(self)

    def _call_back(self, key: object) -> None:
        if entry := self._callbacks.pop(key, None):
            try:
                entry[1](self)
            except Exception:
                logging.getLogger("concurrent.futures").exception("a callback of %r failed", self)

    def _watch(self) -> bool:
        """Has `_tell_watchers()` called at its end, or returns True if that may have passed."""
        self._mark_watched()
        _watched.add(self)
        if done := self.done():
            _watched.discard(self)
        return done

    def _tell_watchers(self) -> None:
        _watched.discard(self)
        for waiter in self._untold.copy():
            self._tell(waiter)
        for key in self._callbacks.copy():
            self._call_back(key)


def _call_in(loop: "AbstractEventLoop", callback: _Callback, completion: Completion) -> None:
    with contextlib.suppress(RuntimeError):  # A closed loop has nobody to tell.
        loop.call_soon_threadsafe(callback, completion)


# Shutdown fails these at once, and any other when it is next asked.
_watched: set[Completion] = set()
_is_shut_down = False
# A child must not run its parent's callbacks as it exits.
os.register_at_fork(after_in_child=_watched.clear)


def fail_pending() -> None:
    global _is_shut_down
    _is_shut_down = True
    for completion in _watched.copy():
        completion.done()
