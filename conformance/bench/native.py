"""The empty kernels that everyone launches, and the loops of native.c."""

import ctypes
from functools import partial
from pathlib import Path

from timing import Loop

_TYPES = [("float*", "u64"), ("const float*", "u64"), ("float", "f32"), ("int", "u32")]


def name(arguments: int) -> str:
    return f"takes_{arguments}"


def signature(arguments: int) -> str:
    return ", ".join(_TYPES[i % 4][0] for i in range(arguments))


def _entry(arguments: int) -> str:
    parameters = ",\n".join(f".param .{_TYPES[i % 4][1]} p{i}" for i in range(arguments))
    return f".visible .entry {name(arguments)}(\n{parameters}\n)\n{{\nret;\n}}\n"


PTX = ".version 8.4\n.target sm_75\n.address_size 64\n" + "".join(map(_entry, (0, 4, 16, 512)))


class Native:
    def __init__(self, build: Path) -> None:
        self._library = ctypes.CDLL(str(build / "lib/cupact/bench.so"))
        self._library.target_create.restype = ctypes.c_void_p
        self._library.start(PTX.encode(), ctypes.c_size_t(len(PTX)))

    def settle(self) -> None:
        self._library.settle()

    def target(self, arguments: int, stream: int | None = None) -> int:
        """With no stream, it has one of its own."""
        names = name(arguments).encode(), signature(arguments).encode()
        return int(self._library.target_create(*names, ctypes.c_void_p(stream)))

    def loop(self, function: str, target: int) -> Loop:
        return partial(self._library[function], ctypes.c_void_p(target))
