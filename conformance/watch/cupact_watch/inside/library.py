"""Connects this Python to the watch's library."""

import atexit
import ctypes
import os

from . import interpreter, pools


def load() -> ctypes.PyDLL | None:
    """None if this process is not watched. Calls keep the GIL, and so switch no thread."""
    path = os.environ.get("CUPACT_INTERPOSER_CLIENT", "")
    # As a global library, it stands before PyTorch's.
    return ctypes.PyDLL(path, os.RTLD_GLOBAL) if os.path.isfile(path) else None  # noqa: PTH113


def _is_main_interpreter() -> bool:
    """Python 3.11 has no other way to tell."""
    function = ctypes.PYFUNCTYPE(ctypes.c_void_p)
    own, main = (
        function((f"PyInterpreterState_{name}", ctypes.pythonapi))() for name in ("Get", "Main")
    )
    return bool(own == main)


def attach() -> None:
    library = load()
    # The end of a subinterpreter is not Python's shutdown.
    if not library or not _is_main_interpreter():
        return
    if layout := interpreter.measure():
        library.cupact_watch_set_layout(ctypes.byref(layout))
    pools.attach(library)
    # It is the first to be registered, so it runs last.
    atexit.register(library.cupact_watch_closing)
