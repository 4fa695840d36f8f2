"""What the contests of one process share. Each part is set up when one first needs it."""

import ctypes
import os
import platform
import re
import sys
import sysconfig
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import cupact
import kernels
from native import Target
from record import Machine

_T = TypeVar("_T")
_PACKAGES = ["cupact", "cuda.core", "cuda.bindings", "cupy", "torch", "triton", "tvm_ffi", "numpy"]


class Absent(Exception):
    """A contestant cannot take part here."""


class World:
    def __init__(self, build: Path, model: bool, most_objects: int) -> None:
        self.build, self.most_objects = build, most_objects
        # Once one is loaded, every later request for libcuda.so.1 gets it.
        self._driver = ctypes.CDLL(
            f"{build}/lib/cupact/model/libcuda.so.1" if model else "libcuda.so.1"
        )
        self._made: dict[object, Any] = {}
        # What is entered here is left when the contest ends.
        self.during_contest = ExitStack()
        self.settle = self._settler()

    def once(self, make: Callable[..., _T], *args: object) -> _T:
        if (make, args) not in self._made:
            self._made[make, args] = make(*args)
        made: _T = self._made[make, args]
        return made

    def stream(self, number: int = 0) -> cupact.Stream:
        return self.once(_stream, number)

    def kernel(self, arguments: int = 4, copy: int = 0) -> cupact.Kernel:
        return self.once(_kernel, arguments, copy)

    def target(self, arguments: int = 4, stream: int = 0) -> Target:
        library = f"{self.build}/lib/cupact/bench.so"
        first = self.target(arguments) if stream else None
        return self.once(Target, library, arguments, self.stream(stream).handle, first)

    @cached_property
    def buffers(self) -> list[cupact.Buffer]:
        return self.new_buffers()

    def new_buffers(self, count: int = 2, floats: int = 64) -> list[cupact.Buffer]:
        return [cupact.Buffer(floats, "float32") for _ in range(count)]

    def values(self, arguments: int = 4) -> list[Any]:
        return [*(buffer.address for buffer in self.buffers), 2.0, 1] * (arguments // 4)

    def tensors(self, count: int = 2, floats: int = 64) -> list[Any]:
        """Until the contest ends, PyTorch uses stream 0. So does CuPy after cupy_arrays()."""
        self.need_gpu()
        import torch

        current = torch.cuda.ExternalStream(self.stream().handle)
        self.during_contest.enter_context(torch.cuda.stream(current))
        return [torch.empty(floats, device="cuda") for _ in range(count)]

    def cupy_arrays(self, count: int = 2, floats: int = 64) -> list[Any]:
        self.need_gpu()
        import cupy

        self.during_contest.enter_context(cupy.cuda.ExternalStream(self.stream().handle))
        return [cupy.empty(floats, "float32") for _ in range(count)]

    def need_gpu(self) -> None:
        if hasattr(self._driver, "cupact_model"):
            raise Absent("it does not run on the model")

    def end_contest(self) -> None:
        self.during_contest.close()

    def machine(self) -> Machine:
        name = ctypes.create_string_buffer(256)
        self._driver.cuDeviceGetName(name, len(name), 0)
        cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        return Machine(
            model=hasattr(self._driver, "cupact_model"),
            gpu=name.value.decode(),
            driver=self.once(_driver_release),
            cpu=cpu[1] if cpu else platform.machine(),
            cores=len(os.sched_getaffinity(os.getppid())),
            python=platform.python_version(),
            free_threaded=bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
            versions={p: str(sys.modules[p].__version__) for p in _PACKAGES if p in sys.modules},
        )

    def _settler(self) -> Callable[[], None]:
        from_c = self.target().loop("settle")

        def settle() -> None:
            from_c(1)
            cupact.drain()

        return settle


def _stream(_number: int) -> cupact.Stream:
    return cupact.Stream()


def _kernel(arguments: int, _copy: int) -> cupact.Kernel:
    library = cupact.Library(kernels.ptx(arguments))
    return library.kernel(kernels.name(arguments), kernels.signature(arguments))


def _driver_release() -> str:
    """The library's file is named after it."""
    found = re.search(r"libcuda\.so\.(\d+\.[\d.]+)", Path("/proc/self/maps").read_text())
    return found[1] if found else f"for CUDA {cupact.driver_version()}"
