"""What the contests of one process share. Each part is set up when one first needs it."""

import ctypes
import importlib
import os
import platform
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import cupact
import kernels
from native import Target
from record import OTHER_BUILD, Machine

_T = TypeVar("_T")
_PACKAGES = ["cupact", "cuda.core", "cuda.bindings", "cupy", "torch", "triton", "tvm_ffi", "numpy"]


class Absent(Exception):
    """A contestant cannot take part here."""


class World:
    def __init__(
        self, build: Path, model: bool, most_objects: int, against: Path | None = None
    ) -> None:
        self.build, self.most_objects = build, most_objects
        # Once one is loaded, every later request for libcuda.so.1 gets it.
        self._driver = ctypes.CDLL(
            f"{build}/lib/cupact/model/libcuda.so.1" if model else "libcuda.so.1"
        )
        self._made: dict[object, Any] = {}
        # What is entered here is left when the contest ends.
        self.during_contest = ExitStack()
        self.cupact = importlib.import_module("cupact")
        self._settle_c = self.target().loop("settle")
        self._other: World | None = None
        # The modules of the build that `import cupact` does not mean at present.
        self._set_aside: dict[str, ModuleType] = {}
        if against:
            sys.path.insert(0, str(against / "python"))
            with self.importing_for(OTHER_BUILD):
                self._other = World(against, False, most_objects)
            del sys.path[0]

    def in_each_build(
        self, name: str, make: Callable[["World"], _T]
    ) -> dict[str, Callable[[], _T]]:
        """A contestant and, if there is another build, its twin there."""
        worlds = {name: self, name + OTHER_BUILD: self._other}
        return {name: partial(make, world) for name, world in worlds.items() if world}

    @contextmanager
    def importing_for(self, contestant: str) -> Iterator[None]:
        """cupact imports parts of itself by name, and each build must get its own."""
        with ExitStack() as stack:
            if contestant.endswith(OTHER_BUILD):
                self._exchange_modules()
                stack.callback(self._exchange_modules)
            yield

    def _exchange_modules(self) -> None:
        names = [name for name in list(sys.modules) if name == "cupact" or name[:7] == "cupact."]
        leaving = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(self._set_aside)
        self._set_aside = leaving

    def settle(self) -> None:
        self._settle_c(1)
        self.cupact.drain()
        if self._other:
            self._other.settle()

    def once(self, make: Callable[..., _T], *args: object) -> _T:
        if (make, args) not in self._made:
            self._made[make, args] = make(*args)
        made: _T = self._made[make, args]
        return made

    def stream(self, number: int = 0) -> Any:
        return self.once(_stream, self.cupact, number)

    def kernel(self, arguments: int = 4, copy: int = 0) -> Any:
        return self.once(_kernel, self.cupact, arguments, copy)

    def target(self, arguments: int = 4, stream: int = 0) -> Target:
        library = f"{self.build}/lib/cupact/bench.so"
        first = self.target(arguments) if stream else None
        return self.once(Target, library, arguments, self.stream(stream).handle, first)

    @cached_property
    def buffers(self) -> list[cupact.Buffer]:
        return [self.cupact.Buffer(64, "float32") for _ in range(2)]

    def values(self, arguments: int = 4) -> list[Any]:
        return [*(buffer.address for buffer in self.buffers), 2.0, 1] * (arguments // 4)

    def tensors(self, count: int = 2, floats: int = 64) -> list[Any]:
        self.need_gpu()
        import torch

        self._share_stream()
        return [torch.empty(floats, device="cuda") for _ in range(count)]

    def cupy_arrays(self, count: int = 2, floats: int = 64) -> list[Any]:
        self.need_gpu()
        import cupy

        self._share_stream()
        return [cupy.empty(floats, "float32") for _ in range(count)]

    def _share_stream(self) -> None:
        """Until the contest ends, each loaded framework uses stream 0.

        A launch looks at all of them, so one that an earlier contest loaded would otherwise add
        a cost that a program with a single framework never pays.
        """
        enter, handle = self.during_contest.enter_context, self.stream().handle
        if torch := sys.modules.get("torch"):
            enter(torch.cuda.stream(torch.cuda.ExternalStream(handle)))
        if cupy := sys.modules.get("cupy"):
            enter(cupy.cuda.ExternalStream(handle))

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


def _stream(package: ModuleType, _number: int) -> Any:
    return package.Stream()


def _kernel(package: ModuleType, arguments: int, _copy: int) -> Any:
    library = package.Library(kernels.ptx(arguments))
    return library.kernel(kernels.name(arguments), kernels.signature(arguments))


def _driver_release() -> str:
    """The library's file is named after it."""
    found = re.search(r"libcuda\.so\.(\d+\.[\d.]+)", Path("/proc/self/maps").read_text())
    return found[1] if found else f"for CUDA {cupact.driver_version()}"
