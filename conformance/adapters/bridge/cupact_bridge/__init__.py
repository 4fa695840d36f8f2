"""All that an adapter written in Python imports."""

from ._adapter import Adapter, FinalizerThread, Source, View
from ._errors import (
    CallbackError,
    Lacking,
    LibraryError,
    Unavailable,
    Unsupported,
    report_unraisable_to,
)
from ._neighbours import load_framework
from ._values import Address, Convertible, ForeignArray, Memory, Payload, Scalar
from ._work import Config, Copy, Fill, HostFunction, Launch, RunGraph, Work

__all__ = [
    "Adapter",
    "Address",
    "CallbackError",
    "Config",
    "Convertible",
    "Copy",
    "Fill",
    "FinalizerThread",
    "ForeignArray",
    "HostFunction",
    "Lacking",
    "Launch",
    "LibraryError",
    "Memory",
    "Payload",
    "RunGraph",
    "Scalar",
    "Source",
    "Unavailable",
    "Unsupported",
    "View",
    "Work",
    "load_framework",
    "report_unraisable_to",
]
