"""The exceptions of the bridge, and a receiver for those that have no caller."""

import sys
import warnings
from typing import Any

from ._values import Payload


class Unsupported(Exception):
    """The adapter does not translate this operation, or not in this form. Give the reason."""


class Lacking(Unsupported):
    """The library itself has no such feature, so the case does not apply. Give the reason."""


class Unavailable(Unsupported):
    """This machine lacks something that the operation needs, so the case is skipped."""


class LibraryError(Exception):
    """Raised by an adapter for an error that its library returns instead of raising."""


class CallbackError(LibraryError):
    """Raised by a payload when the case wants its callback to fail."""


def report_unraisable_to(payload: Payload, *categories: type[Warning]) -> None:
    """Sends to `payload` what reaches sys.unraisablehook, and each warning of `categories`."""
    global _receiver
    _receiver = payload, categories
    for category in categories:
        warnings.simplefilter("always", category)
    sys.unraisablehook = _receive_exception
    warnings.showwarning = _receive_warning


_receiver: tuple[Payload, tuple[type[Warning], ...]]


def _receive_exception(report: "sys.UnraisableHookArgs") -> None:
    _receiver[0](f"{report.exc_type.__name__}: {report.exc_value}")


def _receive_warning(
    message: Warning | str, category: type[Warning], *place: Any, **more: Any
) -> None:
    payload, categories = _receiver
    if issubclass(category, categories):
        payload(message)
