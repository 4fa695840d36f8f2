"""Finds the adapter's class, and says why if that fails."""

import difflib
import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from ._adapter import Adapter

VERSION = 1
USER_MODULE = "cupact_user_adapter"


class LoadError(Exception):
    """Its message is the whole cause."""


def is_built_in(target: str) -> bool:
    return not Path(target).is_absolute()


def load_class(target: str) -> type[Adapter]:
    try:
        module = importlib.import_module(target) if is_built_in(target) else _run(Path(target))
    except ImportError as error:
        raise LoadError(
            f"{sys.executable} cannot import its library ({error}); "
            "install it there, or name another interpreter with --python"
        ) from error
    classes = [
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, Adapter)
        and value.__module__ == module.__name__
    ]
    leaves = [one for one in classes if not any(one in other.__bases__ for other in classes)]
    if len(leaves) != 1:
        raise LoadError(
            f"{target} must define one subclass of cupact_bridge.Adapter, not {len(leaves)}"
        )
    _check(leaves[0])
    return leaves[0]


def _run(file: Path) -> ModuleType:
    # Last, since an adapter may well be named after its library.
    sys.path.append(str(file.parent))
    spec = importlib.util.spec_from_file_location(USER_MODULE, file)
    if not spec or not spec.loader:
        raise LoadError(f"{file} is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _check(adapter: type[Adapter]) -> None:
    name, version = adapter.__name__, getattr(adapter, "adapter_version", None)
    if version != VERSION:
        raise LoadError(f"{name}.adapter_version is {version!r}, and this suite needs {VERSION}")
    if not isinstance(getattr(adapter, "library", None), ModuleType):
        raise LoadError(f"{name}.library must be the module under test")
    errors: object = adapter.errors
    if not isinstance(errors, tuple) or not all(isinstance(one, type) for one in errors):
        raise LoadError(f"{name}.errors must be a tuple of exception classes")
    _check_lacks(adapter)
    # A misspelt operation would only turn cases `unsupported`.
    for member in vars(adapter).keys() - vars(Adapter).keys():
        close = difflib.get_close_matches(member, vars(Adapter), cutoff=0.9)
        if close and not member.startswith("_") and close[0] not in vars(adapter):
            raise LoadError(f"{name}.{member} is no operation; did you mean {close[0]}?")


def _check_lacks(adapter: type[Adapter]) -> None:
    name = f"{adapter.__name__}.lacks"
    lacks: object = adapter.lacks
    if not isinstance(lacks, Mapping):
        raise LoadError(f"{name} must be a dict that gives a reason for each operation")
    for operation, reason in lacks.items():
        if not callable(vars(Adapter).get(operation)):
            raise LoadError(f"{name} has {operation!r}, which is no operation")
        if not isinstance(reason, str) or not reason.strip():
            raise LoadError(f"{name} gives no reason for {operation}")
