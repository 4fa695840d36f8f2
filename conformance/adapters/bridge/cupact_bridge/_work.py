"""What a stream or a node does."""

from dataclasses import dataclass
from typing import Any

from ._values import Payload

Size = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class Config:
    """Where the library has an object for this, share one among equal values: functools.cache."""

    grid: Size
    block: Size
    cluster: Size | None
    shared_bytes: int
    priority: int
    cooperative: bool
    dependent: bool


@dataclass(frozen=True, slots=True)
class Launch:
    kernel: Any
    config: Config
    args: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class HostFunction:
    payload: Payload


@dataclass(frozen=True, slots=True)
class Copy:
    """All of one buffer, to another of the same size."""

    to: Any
    source: Any


@dataclass(frozen=True, slots=True)
class Fill:
    """Each byte of the buffer becomes `value`."""

    to: Any
    value: int


@dataclass(frozen=True, slots=True)
class RunGraph:
    """On a stream, an executable; in a graph, a child graph."""

    graph: Any


Work = Launch | HostFunction | Copy | Fill | RunGraph
