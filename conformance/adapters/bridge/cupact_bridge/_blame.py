"""Tells the library's errors, which cases judge, from the adapter's bugs, which end the run."""

import opcode
from pathlib import Path
from types import TracebackType

from ._adapter import Adapter
from ._errors import Lacking, LibraryError, Unavailable, Unsupported
from ._loading import USER_MODULE, LoadError

# As conform_status in cupact_adapter.h.
_ERROR, _UNSUPPORTED, _BROKEN = 1, 2, 3
# As conform_gap_kind.
_LEFT_OUT, _LACKING, _UNAVAILABLE = range(3)
_OWN_MODULES = ("cupact_bridge.", "cupact_adapters.", USER_MODULE)


def gap_kind(error: BaseException) -> int:
    if isinstance(error, Lacking):
        return _LACKING
    return _UNAVAILABLE if isinstance(error, Unavailable) else _LEFT_OUT


def explain(
    error: BaseException, trace: TracebackType | None, adapter: type[Adapter] | None
) -> tuple[int, str]:
    """Gives the status and the words. There is no adapter while it is being loaded."""
    words = f"{type(error).__name__}: {error}"
    if isinstance(error, LoadError):
        return _BROKEN, str(error)
    if isinstance(error, Unsupported):
        return _UNSUPPORTED, str(error)
    if isinstance(error, KeyboardInterrupt):  # Only a case sends one.
        return _ERROR, words
    place = _deepest_own_call(trace, adapter)
    if isinstance(error, LibraryError) or (adapter and place and _is_theirs(error, place, adapter)):
        return _ERROR, words
    if place and not isinstance(error, SyntaxError):
        words += f" ({Path(place.tb_frame.f_code.co_filename).name}, line {place.tb_lineno})"
    return _BROKEN, words


def _deepest_own_call(
    trace: TracebackType | None, adapter: type[Adapter] | None
) -> TracebackType | None:
    bases = {base.__module__ for base in adapter.__mro__} if adapter else set()
    deepest = None
    while trace:
        module = trace.tb_frame.f_globals.get("__name__", "")
        if module in bases or module.startswith(_OWN_MODULES):
            deepest = trace
        trace = trace.tb_next
    return deepest


def _is_theirs(error: BaseException, place: TracebackType, adapter: type[Adapter]) -> bool:
    instruction = opcode.opname[place.tb_frame.f_code.co_code[place.tb_lasti]]
    # A misspelt name can fail inside the library, in a module's __getattr__.
    is_misspelt = isinstance(error, AttributeError) and instruction.startswith("LOAD_")
    if is_misspelt or instruction.startswith(("RAISE_VARARGS", "UNPACK_", "IMPORT_")):
        return False
    return place.tb_next is not None or isinstance(error, adapter.errors)
