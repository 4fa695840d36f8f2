"""A framework in the same process as the library."""

import importlib
from types import ModuleType
from typing import Any

from ._errors import Unavailable


def load_framework(name: str) -> Any:
    """Gives `torch` or `cupy` if it works here, and otherwise raises Unavailable."""
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        raise Unavailable(f"it needs {name} ({error})") from error
    if not module.cuda.is_available():
        raise Unavailable(f"it needs {name}, which finds no GPU")
    return module


def select_stream(library: ModuleType, handle: int) -> None:
    """Makes the stream current in PyTorch, or in CuPy if PyTorch is what is being checked."""
    if library.__name__ == "torch":
        load_framework("cupy").cuda.ExternalStream(handle).use()
    else:
        cuda = load_framework("torch").cuda
        cuda.init()
        cuda.set_stream(cuda.ExternalStream(handle))
