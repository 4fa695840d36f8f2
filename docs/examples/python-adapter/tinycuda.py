"""A very small CUDA binding, for device 0. It stands in for your library."""

import ctypes
import functools
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

__version__ = "0.1"
_NON_BLOCKING = 1


class Error(Exception):
    pass


@functools.cache
def _start() -> tuple[ctypes.CDLL, c_void_p]:
    driver, context = ctypes.CDLL("libcuda.so.1"), c_void_p()
    if status := driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(byref(context), 0):
        raise Error(f"the driver did not start: error {status}")
    return driver, context


def _call(name: str, *args: object) -> None:
    driver, context = _start()
    if status := driver.cuCtxSetCurrent(context) or driver[name](*args):
        raise Error(f"{name}: error {status}")


class Stream:
    def __init__(self) -> None:
        self.handle = c_void_p()
        _call("cuStreamCreate", byref(self.handle), _NON_BLOCKING)

    def synchronize(self) -> None:
        _call("cuStreamSynchronize", self.handle)

    def __del__(self) -> None:
        if self.handle:
            _call("cuStreamDestroy_v2", self.handle)


class Buffer:
    def __init__(self, size: int) -> None:
        self.handle = c_void_p()
        _call("cuMemAlloc_v2", byref(self.handle), c_size_t(size))

    def __del__(self) -> None:
        if self.handle:
            _call("cuMemFree_v2", self.handle)


class Module:
    """Stays loaded until the process ends."""

    def __init__(self, ptx: str) -> None:
        self.handle = c_void_p()
        _call("cuLibraryLoadData", byref(self.handle), ptx.encode(), None, None, 0, None, None, 0)


class Kernel:
    def __init__(self, module: Module, name: str) -> None:
        self.handle = c_void_p()
        _call("cuLibraryGetKernel", byref(self.handle), module.handle, c_char_p(name.encode()))

    def launch(self, stream: Stream, grid: Sequence[int], block: Sequence[int], *args: Any) -> None:
        """Each argument is a Buffer, an int, a float or a ctypes value."""
        values = [_as_ctypes(arg) for arg in args]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        _call("cuLaunchKernel", self.handle, *grid, *block, 0, stream.handle, pointers, None)


def _as_ctypes(arg: Any) -> Any:
    match arg:
        case Buffer():
            return arg.handle
        case int():
            return c_int(arg)
        case float():
            return ctypes.c_double(arg)
    return arg
