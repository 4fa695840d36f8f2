"""Turns an adapter's name or path into the command that runs a case against it."""

from dataclasses import dataclass
from pathlib import Path

from . import layout
from .errors import CannotRun


@dataclass(frozen=True)
class Adapter:
    name: str  # As --adapter takes it.
    command: tuple[str, ...]  # Its process calls conform_main().
    own: bool  # One of cupact's implementations, which may run on the model unasked.


def _built_in() -> dict[str, Adapter]:
    adapters = {}
    for file in sorted(layout.ADAPTERS.rglob("*.so")):
        name = str(file.relative_to(layout.ADAPTERS).with_suffix(""))
        adapters[name.lower()] = Adapter(name, (str(layout.RUN_CASE), str(file)), own=True)
    return adapters


def resolve(name: str) -> Adapter:
    built_in = _built_in()
    if adapter := built_in.get(name.strip().lower()):
        return adapter
    file = Path(name).expanduser()
    if file.is_file():
        return Adapter(name, (str(layout.RUN_CASE), str(file.absolute())), own=False)
    names = ", ".join(adapter.name for adapter in built_in.values())
    raise CannotRun(f"adapter {name!r} is neither a file nor built in ({names})")
