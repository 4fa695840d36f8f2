"""What each framework's helper answers, and how the frameworks join a cupact capture.

The Python files of this folder are installed as the package `cupact._frameworks`.
"""

import contextlib
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from cupact._native import Stream


class Helper:
    """A method that returns None has nothing to say, and the next framework is asked."""

    array_type: type | None = None
    current_stream: Callable[[int], Any]

    def is_in_use(self) -> bool:
        """Whether it has begun to use CUDA. Until then it has no streams to follow."""
        return True

    def start_flag(self) -> tuple[dict[str, Any], str] | None:
        """A dictionary and a key, whose value is False until `is_in_use()` is worth asking."""
        return None

    def field_places(self) -> tuple[int, ...] | None:
        """Where C can read its arrays' fields: a `py_field_places`."""
        return None

    def stream_function(self) -> object:
        """A capsule with a C function that does what `current_stream` does."""
        return None

    def name_stream(self, stream: object) -> tuple[int, int] | None:
        """The handle and device of a stream of its own that does not show them."""
        return None

    def wait(self, stream: Stream, event: object) -> bool | None:
        """Makes the stream wait for an event of its own."""
        return None

    def hold_stream(self, handle: int, device: int) -> object:
        """An object that keeps a stream's handle valid."""
        return None

    def pooled_streams(self, device: int) -> Iterable[int] | None:
        """The handles of the lasting streams on which its users may do their work."""
        return None

    def join(self, capture: "Capture") -> None:
        """Sends its own operations and allocations into the capture."""


class _Unsettled(threading.local):
    def __init__(self) -> None:
        # Not a list: Python 3.15 frees an item twice if it runs out of memory in list.append().
        self.captures: deque[tuple[weakref.ref[Capture], contextlib.ExitStack]] = deque()


_unsettled = _Unsettled()


class Capture:
    """A cupact capture, as the frameworks that have joined it see it."""

    def __init__(self, stream: Stream, helpers: Iterable[Helper]) -> None:
        self.stream = stream
        self.kept: list[Any] = []  # The graph and its copies keep these.
        self.at_end = contextlib.ExitStack()
        # A current stream belongs to its thread, but any thread may end the capture.
        self.on_thread = contextlib.ExitStack()
        self.has_ended = False
        _unsettled.captures.append((weakref.ref(self), self.on_thread))
        try:
            for helper in helpers:
                helper.join(self)
        except BaseException:
            self.end()
            raise

    def end(self) -> None:
        self.has_ended = True
        try:
            self.at_end.close()
        finally:
            settle()


def settle() -> None:
    """Gives this thread back the streams that it had before its captures that have ended."""
    captures = _unsettled.captures
    while captures and getattr(captures[-1][0](), "has_ended", True):
        captures.pop()[1].close()
