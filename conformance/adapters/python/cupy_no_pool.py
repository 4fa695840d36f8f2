"""CuPy with its memory pools turned off, so that a dropped array is freed at once."""

import cupy

from .cupy import CuPy


class CuPyWithoutPools(CuPy):
    def __init__(self) -> None:
        cupy.cuda.set_allocator(None)
        cupy.cuda.set_pinned_memory_allocator(None)

    def describe(self) -> dict[str, str]:
        return super().describe() | {"pools": "off"}
