"""All that an adapter written in Python imports."""

from ._adapter import Adapter, FinalizerThread, Source
from ._errors import CallbackError, LibraryError, Unsupported, report_unraisable_to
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
    "Launch",
    "LibraryError",
    "Memory",
    "Payload",
    "RunGraph",
    "Scalar",
    "Source",
    "Unsupported",
    "Work",
    "report_unraisable_to",
]
