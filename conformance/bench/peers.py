"""Each peer's way to do each piece of work, the fastest that its manual offers.

`ready` means that the numbers are typed before the clock starts, which suits numbers that never
change. Otherwise each call is given Python numbers, as cupact's is.
"""

import ctypes
import tempfile
from collections.abc import Callable
from functools import cache
from typing import Any

import kernels
from kernels import FLOATS_A_BLOCK, THREADS
from timing import Loop, calls, statement
from world import Absent, World

# Launches sum_rows.cu with y, x, rows and n, on PyTorch's current stream.
SumRows = Callable[[Any, Any, int, int], object]


def nothing(*_: object) -> None:
    pass


def _numbers(ready: bool, real: Any, integer: Any) -> tuple[str, dict[str, Any]]:
    """The text of the two numbers in a call, and the names in that text."""
    if ready:
        return "a, n", {"a": real(2.0), "n": integer(1)}
    return "real(a), integer(n)", {"a": 2.0, "n": 1, "real": real, "integer": integer}


def inside(stream: Any, loop: Loop) -> Loop:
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

    def _launches(self, stream: int, pointers: list[str], ready: bool, **names: Any) -> Loop:
        # It takes those of ctypes too, but more slowly.
        text, numbers = _numbers(ready, self._numpy.float32, self._numpy.int32)
        pairs = zip(pointers[::2], pointers[1::2], strict=True)
        return statement(
            f"launch(stream, config, kernel, {''.join(f'{y}, {x}, {text}, ' for y, x in pairs)})",
            launch=self._core.launch,
            stream=self._core.Stream.from_handle(self._world.stream(stream).handle),
            config=self._config,
            kernel=self._world.once(self._kernel, 2 * len(pointers)),
            **numbers,
            **names,
        )

    def numbers(self, stream: int, arguments: int, ready: bool = True) -> Loop:
        y, x, *_ = self._world.values()
        return self._launches(stream, ["y", "x"] * (arguments // 4), ready, y=y, x=x)

    def addresses_of(self, arrays: list[Any], ready: bool) -> Loop:
        address = "data_ptr()" if hasattr(arrays[0], "data_ptr") else "data.ptr"
        names = {f"array{i}": array for i, array in enumerate(arrays)}
        return self._launches(0, [f"{name}.{address}" for name in names], ready, **names)

    def sum_rows(self, ptx: str) -> SumRows:
        """Streams and configurations are slow to make, so each is made once."""
        import torch

        core, integer = self._core, self._numpy.int32
        kernel = core.ObjectCode.from_ptx(ptx.encode()).get_kernel("sum_rows")
        current, stream = torch._C._cuda_getCurrentRawStream, cache(core.Stream.from_handle)
        config = cache(lambda n: core.LaunchConfig(grid=n // FLOATS_A_BLOCK, block=THREADS))
        return lambda y, x, rows, n: core.launch(
            stream(current(0)),
            config(n),
            kernel,
            y.data_ptr(),
            x.data_ptr(),
            integer(rows),
            integer(n),
        )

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
        return inside(current, self.arrays(y, x, True, arguments))

    def host_functions(self) -> Loop:
        stream = self._cupy.cuda.ExternalStream(self._world.stream().handle)
        return calls(stream.launch_host_func, nothing, None)


class Triton:
    def __init__(self, world: World) -> None:
        world.need_gpu()
        import triton_kernels

        self._kernel, self._sum_rows = triton_kernels.takes_4, triton_kernels.sum_rows

    def sum_rows(self) -> SumRows:
        kernel = self._sum_rows
        return lambda y, x, rows, n: kernel[n // FLOATS_A_BLOCK,](y, x, rows, n, FLOATS_A_BLOCK)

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

    def sum_rows(self, ptx: str) -> SumRows:
        self._module.load_sum_rows(ptx)
        launch = self._function("sum_rows", True)
        return lambda y, x, rows, n: launch(n // FLOATS_A_BLOCK, THREADS, y, x, rows, n)

    def arrays(self, y: Any, x: Any) -> Loop:
        """It follows PyTorch's stream by itself, and has to be told CuPy's."""
        current = self._ffi.use_raw_stream(self._ffi.device("cuda:0"), self._world.stream().handle)
        self._world.during_contest.enter_context(current)
        launch = self._function("arrays", True)
        loop = statement("launch(y, x, a, n)", launch=launch, y=y, x=x, a=2.0, n=1)
        if hasattr(y, "data_ptr"):
            return loop
        import cupy

        # Its best case: on any other stream, CuPy answers its __dlpack__() with an event.
        return inside(cupy.cuda.Stream.null, loop)
