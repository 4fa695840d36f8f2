"""Lets concurrent.futures.wait() and as_completed() wait for a completion, which has no lock.

They acquire a future's `_condition`, read its `_state`, append a waiter to its `_waiters`, and
release it. Here, acquiring only freezes the state as that thread sees it. A waiter that saw
"running" then hears of the end, even if that came in between.
"""

import contextlib
from queue import Empty, SimpleQueue
from threading import get_ident
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._completion import Completion


# It replaces a waiter's threading.Event, whose set() can hang after an interrupted wait().
class _Signal:
    def __init__(self) -> None:
        self._tokens: SimpleQueue[None] = SimpleQueue()

    def set(self) -> None:
        self._tokens.put(None)

    def wait(self, timeout: float | None) -> None:
        with contextlib.suppress(Empty):
            self._tokens.get(timeout=timeout and max(timeout, 0))

    def clear(self) -> None:
        while not self._tokens.empty():
            self._tokens.get()


# A view of a completion, which serves as both its `_condition` and its `_waiters`.
class _Waiters(contextlib.nullcontext[None]):
    def __init__(self, completion: "Completion") -> None:
        super().__init__()
        self._completion = completion
        self._frozen: dict[int, bool] = vars(completion).setdefault("_frozen", {})

    def acquire(self) -> None:
        self._frozen[get_ident()] = self._completion.done()

    def release(self) -> None:
        self._frozen.pop(get_ident(), None)

    def seems_done(self) -> bool:
        return self._frozen.get(get_ident(), self._completion.done())

    def append(self, waiter: Any) -> None:
        if self.seems_done():
            return
        if not isinstance(waiter.event, _Signal):
            waiter.event = _Signal()
        self._completion._untold[waiter] = True
        if self._completion._watch():
            self._completion._tell(waiter)

    def remove(self, waiter: object) -> None:
        self._completion._untold.pop(waiter, None)
