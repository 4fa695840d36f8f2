"""What the bridge's C calls by name."""

import ctypes
import functools
import gc
import os
import signal
import sys
import threading  # noqa: F401  # Before 3.13, exit waits for whichever thread imported it first.
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import get_args

from . import _blame, _loading, _neighbours
from ._adapter import Adapter
from ._errors import CallbackError as CallbackError
from ._values import ELEMENTS, ForeignArray, Memory, Pending, Scalar
from ._values import Address as Address
from ._values import Convertible as Convertible
from ._work import Config, Size
from ._work import Copy as Copy
from ._work import Fill as Fill
from ._work import HostFunction as HostFunction
from ._work import Launch as Launch
from ._work import RunGraph as RunGraph

# As conform_threading in cupact_adapter.h.
_LOCKED, _FREE, _FORCED_FREE, _LOCKED_AGAIN = range(4)
_DTYPES = tuple(ELEMENTS)
_MEMORIES: tuple[Memory, ...] = get_args(Memory)

_ORDER_BEFORE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)

_target = sys.argv[1]
_has_gil: Callable[[], bool] = getattr(sys, "_is_gil_enabled", lambda: True)
_began_with_gil = _has_gil()
_running: type[Adapter] | None = None

collect = gc.collect
fork = os.fork


def step() -> None:
    """Entering any Python function serves the pending calls."""


def threading_mode() -> int:
    if _has_gil():
        return _LOCKED if _began_with_gil else _LOCKED_AGAIN
    return _FORCED_FREE if getattr(sys.flags, "gil", None) == 0 else _FREE


def load() -> Adapter:
    global _running
    # A shell starts background jobs with the signal ignored, and Python then leaves it so.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    instance = _loading.load_class(_target)()
    _running = type(instance)
    gc.freeze()  # Cases collect often, and a large library's modules make each collection slow.
    return instance


def defines(adapter: Adapter, operation: str) -> bool:
    return getattr(type(adapter), operation) not in (None, getattr(Adapter, operation))


def why_lacking(adapter: Adapter, operation: str) -> bytes:
    return _encoded(adapter.lacks.get(operation, ""))


def select_stream(adapter: Adapter, handle: int) -> None:
    _neighbours.select_stream(adapter.library, handle)


def keeping(payload: Callable[..., None], container: object) -> object:
    """The same callable, with a reference that the collector can follow."""
    wrapper = functools.partial(payload)
    vars(wrapper)["keeps"] = container
    return wrapper


def describe(adapter: Adapter) -> str:
    facts = {
        **adapter.describe(),
        "python": sys.version.split()[0] + getattr(sys, "abiflags", ""),
        "gil": ["on", "off", "forced off", "turned on by an import"][threading_mode()],
        "file": _shown(Path(adapter.library.__file__ or "")),
    }
    return "\n".join(f"{key}={' '.join(str(value).split())}" for key, value in facts.items())


def _shown(file: Path) -> str:
    """A built-in adapter's report gets published, so it holds no path of this machine's."""
    if not _loading.is_built_in(_target):
        return str(file)
    relative = [file.relative_to(entry) for entry in sys.path if file.is_relative_to(entry)]
    shortest = min(relative, key=lambda path: len(path.parts), default=file)
    return str(Path(*file.parts[-2:]) if shortest.is_absolute() else shortest)


def explain(error: BaseException, trace: TracebackType | None) -> tuple[int, int, bytes]:
    status, words = _blame.explain(error, trace, _running)
    return status, _blame.gap_kind(error), _encoded(words)


def _encoded(words: str) -> bytes:
    return words.replace("\0", " ").encode(errors="backslashreplace")


def memory(number: int) -> Memory:
    return _MEMORIES[number]


def scalar(dtype: int, data: bytes, subtype: int) -> Scalar:
    return Scalar(_DTYPES[dtype], data, subtype)


def array(
    address: int,
    length: int,
    stride: int,
    dtype: int,
    where: int,
    device: int,
    owner: object,
    exporter: Callable[..., object],
    stream: int,
    order_before: int,
) -> ForeignArray:
    pending = Pending(stream, _ORDER_BEFORE(order_before)) if stream else None
    return ForeignArray(
        address, length, stride, _DTYPES[dtype], memory(where), device, owner, exporter, pending
    )


def config(
    grid: Size, block: Size, cluster: Size, shared: int, priority: int, together: int, early: int
) -> Config:
    sized = cluster if any(cluster) else None
    return Config(grid, block, sized, shared, priority, bool(together), bool(early))
