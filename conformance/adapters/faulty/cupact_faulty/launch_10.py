"""The faulty implementation for LAUNCH-10, which needs Python's protocols for arrays."""

from dataclasses import replace

import cupact
from cupact_bridge import ForeignArray, Launch, Work

from ._base import Faulty

FAULT = ("LAUNCH-10", "An array's interface is read without the stream that it names")


class _WithoutStream:
    def __init__(self, array: ForeignArray) -> None:
        self._array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | {"stream": None}


def _read(value: object) -> object:
    if isinstance(value, ForeignArray) and value.memory != "pageable":
        return _WithoutStream(value)
    return value


class StreamIgnored(Faulty):
    fault = FAULT

    def enqueue(self, stream: cupact.Stream | None, work: Work) -> None:
        if isinstance(work, Launch):
            work = replace(work, args=tuple(map(_read, work.args)))
        super().enqueue(stream, work)
