"""Each peer's way to do each piece of work, the fastest that its manual offers.

`ready` means that the numbers are typed before the clock starts, which suits numbers that never
change. Otherwise each call is given Python numbers, as cupact's is.
"""

import ctypes
import tempfile
from typing import Any

import kernels
from timing import Loop, calls, statement
from world import Absent, World


def nothing(*_: object) -> None:
    pass


def _numbers(ready: bool, real: Any, integer: Any) -> tuple[str, dict[str, Any]]:
    """The text of the two numbers in a call, and the names in that text."""
    if ready:
        return "a, n", {"a": real(2.0), "n": integer(1)}
    return "real(a), integer(n)", {"a": 2.0, "n": 1, "real": real, "integer": integer}


def _inside(stream: Any, loop: Loop) -> Loop:
    def on_stream(count: int) -> None:
        with stream:
            loop(count)

    return on_stream


class CudaCore:
    """It passes a Python float as a double and an int as a pointer, and takes no arrays."""

    def __init__(self, world: World) -> None:
        world.need_gpu()
        import numpy
        from cuda import core

        core.Device().set_current()
        self._world, self._core, self._numpy = world, core, numpy
        self._config = core.LaunchConfig(grid=1, block=1)

    def _kernel(self, arguments: int) -> Any:
        code = self._core.ObjectCode.from_ptx(kernels.ptx(arguments).encode())
        return code.get_kernel(kernels.name(arguments))

    def _launches(self, stream: int, arguments: int, pair: str, ready: bool, **names: Any) -> Loop:
        # It takes those of ctypes too, but more slowly.
        text, numbers = _numbers(ready, self._numpy.float32, self._numpy.int32)
        return statement(
            f"launch(stream, config, kernel, {f'{pair}, {text}, ' * (arguments // 4)})",
            launch=self._core.launch,
            stream=self._core.Stream.from_handle(self._world.stream(stream).handle),
            config=self._config,
            kernel=self._world.once(self._kernel, arguments),
            **numbers,
            **names,
        )

    def numbers(self, stream: int, arguments: int, ready: bool = True) -> Loop:
        y, x, *_ = self._world.values()
        return self._launches(stream, arguments, "y, x", ready, y=y, x=x)

    def addresses_of(self, y: Any, x: Any, ready: bool) -> Loop:
        address = "data_ptr()" if hasattr(y, "data_ptr") else "data.ptr"
        return self._launches(0, 4, f"y.{address}, x.{address}", ready, y=y, x=x)

    def views_of(self, y: Any, x: Any) -> Loop:
        """A view orders the launch after the array's library. Checks are left to the caller."""
        from cuda.core.utils import StridedMemoryView

        names = {"view": StridedMemoryView.from_dlpack, "handle": self._world.stream().handle}
        pair = "view(y, handle).ptr, view(x, handle).ptr"
        return self._launches(0, 4, pair, False, y=y, x=x, **names)

    def graph_nodes(self) -> tuple[Any, ...]:
        """What gives a new graph's method for adding a node, then that method's arguments."""
        from cuda.core.graph import GraphDefinition

        y, x, a, n = self._world.values()
        values = (
            self._core.Buffer.from_handle(y, 1),
            x,
            self._numpy.float32(a),
            self._numpy.int32(n),
        )
        work = self._config, self._world.once(self._kernel, 4), *values
        return lambda: GraphDefinition().launch, *work


class CudaBindings:
    def __init__(self, world: World) -> None:
        from cuda.bindings import driver

        self._world, self._driver = world, driver

    def _function(self, arguments: int) -> Any:
        driver, ptx = self._driver, kernels.ptx(arguments).encode() + b"\0"
        library = driver.cuLibraryLoadData(ptx, [], [], 0, [], [], 0)[1]
        kernel = driver.cuLibraryGetKernel(library, kernels.name(arguments).encode())[1]
        return driver.cuKernelGetFunction(kernel)[1]

    def numbers(self, stream: int, arguments: int) -> Loop:
        types = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_float, ctypes.c_int) * (arguments // 4)
        values = tuple(self._world.values(arguments)), types
        handle = self._driver.CUstream(self._world.stream(stream).handle)
        work = self._world.once(self._function, arguments), 1, 1, 1, 1, 1, 1, 0, handle, values, 0
        if error := self._driver.cuLaunchKernel(*work)[0]:
            raise RuntimeError(f"cuLaunchKernel gave {error!r}")
        return calls(self._driver.cuLaunchKernel, *work)


class CuPy:
    """It passes a Python float as a double and an int as 64 bits."""

    def __init__(self, world: World) -> None:
        world.need_gpu()
        import cupy
        import numpy

        self._world, self._cupy, self._types = world, cupy, (numpy.float32, numpy.int32)

    def _kernel(self, arguments: int) -> tuple[Any, Any]:
        file = tempfile.NamedTemporaryFile("w", suffix=".ptx")  # noqa: SIM115
        print(kernels.ptx(arguments), file=file, flush=True)
        return self._cupy.RawModule(path=file.name).get_function(kernels.name(arguments)), file

    def arrays(self, y: Any, x: Any, ready: bool, arguments: int = 4) -> Loop:
        text, numbers = _numbers(ready, *self._types)
        kernel = self._world.once(self._kernel, arguments)[0]
        code = f"kernel((1,), (1,), ({f'y, x, {text}, ' * (arguments // 4)}))"
        return statement(code, kernel=kernel, y=y, x=x, **numbers)

    def numbers(self, stream: int, arguments: int) -> Loop:
        y, x, *_ = self._world.values()
        current = self._cupy.cuda.ExternalStream(self._world.stream(stream).handle)
        return _inside(current, self.arrays(y, x, True, arguments))

    def host_functions(self) -> Loop:
        stream = self._cupy.cuda.ExternalStream(self._world.stream().handle)
        return calls(stream.launch_host_func, nothing, None)


class Triton:
    def __init__(self, world: World) -> None:
        world.need_gpu()
        import triton

        def takes_4(y, x, a, n):  # type: ignore[no-untyped-def]  # Triton reads annotations.
            pass

        self._kernel = triton.jit(takes_4)

    def arrays(self, y: Any, x: Any, precompiled: bool) -> Loop:
        # It would compile a 1 into the kernel.
        kernel = self._kernel.warmup(y, x, 2.0, 3, grid=(1,)) if precompiled else self._kernel
        return statement("launch(y, x, a, n)", launch=kernel[1, 1, 1], y=y, x=x, a=2.0, n=3)


class TvmFfi:
    """Its user writes and compiles a C++ function for each kernel: see tvm_launcher.cc."""

    def __init__(self, world: World) -> None:
        self._world, self._path = world, world.build / "lib/cupact/bench_tvm.so"
        if not self._path.exists():
            raise Absent("apache-tvm-ffi was not installed when the build was configured")
        import tvm_ffi

        self._ffi = tvm_ffi
        self._module = tvm_ffi.load_module(self._path)
        self._module.load(kernels.ptx(4), kernels.name(4), kernels.ptx(16), kernels.name(16))

    def _function(self, name: str, release_gil: bool) -> Any:
        function = self._module.get_function(name)
        function.release_gil = release_gil
        return function

    def numbers(self, stream: int, arguments: int, release_gil: bool = True) -> Loop:
        launch = self._function(f"numbers_{arguments}", release_gil)
        return calls(launch, self._world.stream(stream).handle, *self._world.values(arguments))

    def arrays(self, y: Any, x: Any, release_gil: bool) -> Loop:
        """It follows PyTorch's stream by itself, and has to be told CuPy's."""
        current = self._ffi.use_raw_stream(self._ffi.device("cuda:0"), self._world.stream().handle)
        self._world.during_contest.enter_context(current)
        launch = self._function("arrays", release_gil)
        loop = statement("launch(y, x, a, n)", launch=launch, y=y, x=x, a=2.0, n=1)
        if hasattr(y, "data_ptr"):
            return loop
        import cupy

        # Its best case: on any other stream, CuPy answers its __dlpack__() with an event.
        return _inside(cupy.cuda.Stream.null, loop)
