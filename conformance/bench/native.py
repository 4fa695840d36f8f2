"""The loops that are written in C."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import kernels
from timing import Loop, Trial

_StepReport = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_double)


class Target:
    """A kernel and a stream, for the bare driver and for cupact's C runtime."""

    def __init__(self, library: str, arguments: int, stream: int, first: "Target | None") -> None:
        self._library, self._with_gil = ctypes.CDLL(library), ctypes.PyDLL(library)
        self._library.describe_target.restype = ctypes.c_void_p
        self._library.run.restype = ctypes.c_char_p
        parts = kernels.ptx, kernels.name, kernels.signature
        self._texts = [part(arguments).encode() for part in parts]
        described = self._library.describe_target(
            *self._texts, ctypes.c_void_p(stream), first and first._address
        )
        self._address: ctypes.c_void_p = ctypes.c_void_p(described)
        self.loop("set_up")(1)

    def loop(self, name: str) -> Loop:
        return partial(self._run, self._library[name], _StepReport(lambda *_: None))

    def steps(self, name: str, count: int) -> Trial:
        """For a loop that times its own steps."""
        times: dict[str, float] = {}
        report = _StepReport(lambda step, time: times.update({step.decode(): time / count * 1e6}))

        def trial() -> dict[str, float]:
            self._run(self._library[name], report, count)
            return dict(times)

        return trial

    def loop_with_gil(self, name: str, *objects: object) -> Loop:
        function = self._with_gil[name]
        function.restype = None
        return partial(function, *map(ctypes.py_object, objects))

    def builtin(self, maker: str) -> Callable[..., object]:
        function = self._with_gil[maker]
        function.restype = ctypes.py_object
        made: Callable[..., object] = function(self._address)
        return made

    def _run(self, loop: Any, report: Any, count: int) -> None:
        if failure := self._library.run(loop, self._address, count, report):
            raise RuntimeError(failure.decode(errors="replace"))
