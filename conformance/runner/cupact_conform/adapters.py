"""Turns an adapter's name or path into the command that runs a case against it."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from . import layout
from .errors import CannotRun

_PYTHON_PACKAGE = "cupact_adapters"
_FAULTY = "faulty/"
_FAULTY_PACKAGE = "cupact_faulty"
_OWN_ADAPTERS = {"reference", "python", "python-main-thread"}


@dataclass(frozen=True)
class Adapter:
    name: str  # As --adapter takes it.
    command: tuple[str, ...]  # Its process calls conform_main().
    own: bool  # One of cupact's implementations, which may run on the model unasked.


def _built_in() -> dict[str, Path]:
    files = {
        str(file.relative_to(layout.ADAPTERS).with_suffix("")): file
        for file in sorted(layout.ADAPTERS.rglob("*.so"))
    }
    for file in sorted((layout.BRIDGE / _PYTHON_PACKAGE).glob("[!_]*.py")):
        files[file.stem.replace("_", "-")] = file
    return files


def _plain(name: str) -> str:
    """People write cuda.core and numba_cuda too."""
    return name.strip().lower().replace("_", "-").replace(".", "-")


def _faulty(fault: str, python: str | None) -> Adapter:
    """One shared object has them all, but for those that need an interpreter."""
    name, module = _FAULTY + fault.upper(), fault.replace("-", "_")
    if module in {file.stem for file in (layout.BRIDGE / _FAULTY_PACKAGE).glob("*.py")}:
        return Adapter(name, _in_python(f"{_FAULTY_PACKAGE}.{module}", python), own=True)
    return Adapter(name, ("env", f"CUPACT_FAULT={fault}", *_in_c(layout.FAULTY, python)), own=True)


def resolve(name: str, python: str | None) -> Adapter:
    if _plain(name).startswith(_FAULTY) and not Path(name).is_file():
        return _faulty(_plain(name).removeprefix(_FAULTY), python)
    built_in = _built_in()
    for known, file in built_in.items():
        if _plain(known) != _plain(name):
            continue
        if file.suffix == ".py":
            command = _in_python(f"{_PYTHON_PACKAGE}.{file.stem}", python)
        else:
            command = _in_c(file, python)
        return Adapter(known, command, own=known in _OWN_ADAPTERS)
    file = Path(name).expanduser().absolute()
    if not file.is_file():
        names = ", ".join([*built_in, f"{_FAULTY}RULE"])
        raise CannotRun(f"adapter {name!r} is neither a file nor built in ({names})")
    command = _in_python(str(file), python) if file.suffix == ".py" else _in_c(file, python)
    return Adapter(name, command, own=False)


def _in_c(file: Path, python: str | None) -> tuple[str, ...]:
    if python is not None:
        raise CannotRun(f"--python needs an --adapter written in Python, and {file.name} is not")
    return str(layout.RUN_CASE), str(file)


def _in_python(target: str, python: str | None) -> tuple[str, ...]:
    """Unbuffered, since a case ends its process at once."""
    return _interpreter(python), "-u", str(layout.BRIDGE / "start.py"), target


def _interpreter(python: str | None) -> str:
    if python is None:
        return sys.executable
    given = Path(python.strip()).expanduser()
    if (given / "bin/python").is_file():
        return str(given.absolute() / "bin/python")
    found = shutil.which(given if "/" not in python else given.absolute())
    if not found:
        raise CannotRun(f"--python {python!r} is neither a program nor an environment's folder")
    return found
