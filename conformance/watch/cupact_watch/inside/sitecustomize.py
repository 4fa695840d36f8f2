"""The watched Python finds this file on PYTHONPATH. Any version of Python 3 must get through it."""

import _thread
import importlib.machinery
import importlib.util
import os
import sys


def _run_the_hidden_one() -> None:
    """This file stands before any sitecustomize of the program's own."""
    here = os.path.dirname(__file__)  # noqa: PTH120
    others = [folder for folder in sys.path if folder != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


try:
    # A subinterpreter may be unable to import ctypes.
    if sys.version_info >= (3, 11) and getattr(_thread, "_is_main_interpreter", lambda: True)():
        from cupact_watch.inside import library

        library.attach()
finally:
    _run_the_hidden_one()
