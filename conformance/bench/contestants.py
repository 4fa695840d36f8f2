"""Each library's way to do each piece of work, the fastest that its manual offers.

A contestant has a method for each contest that it enters. Peers check nothing and keep nothing.
"""

import ctypes
import tempfile
from typing import Any

import native
from timing import Loop, calls


def _nothing(*_: object) -> None:
    pass


class Cupact:
    def __init__(self) -> None:
        import cupact

        self._cupact = cupact
        self._library = cupact.Library(native.PTX)

    def _kernel(self, arguments: int) -> Any:
        return self._library.kernel(native.name(arguments), native.signature(arguments))

    def numbers(self, stream: int, address: int, arguments: int) -> Loop:
        launcher = self._kernel(arguments)[1, 1, self._cupact.Stream.adopt(stream)]
        return calls(launcher, *[address, address, 2.0, 1] * (arguments // 4))

    def torch_tensors(self, _stream: int, y: Any, x: Any) -> Loop:
        return calls(self._kernel(4)[1, 1], y, x, 2.0, 1)

    cupy_arrays = torch_tensors

    def host_functions(self, stream: int) -> Loop:
        return calls(self._cupact.Stream.adopt(stream).host_function, _nothing)

    def graph_nodes(self, address: int) -> Loop:
        work = self._kernel(4)[1, 1], self._cupact.Buffer(1), address, 2.0, 1
        return lambda count: calls(self._cupact.Graph().add, *work)(count)

    def replay(self, stream: int, address: int) -> Loop:
        graph, launcher = self._cupact.Graph(), self._kernel(4)[1, 1]
        nodes: list[int] = []
        for _ in range(100):
            nodes.append(graph.add(launcher, address, address, 2.0, 1, after=nodes[-1:]))
        executable, target = graph.instantiate(), self._cupact.Stream.adopt(stream)
        rows = [[(address, address, 2.0, turn)] * len(nodes) for turn in range(2)]

        def loop(count: int) -> None:
            for turn in range(count // len(nodes)):
                executable.set_arguments(nodes, rows[turn % 2])
                executable.launch(target)

        return loop


class CupactBorrowed:
    def __init__(self) -> None:
        self._plain = Cupact()

    def torch_tensors(self, stream: int, y: Any, x: Any) -> Loop:
        from cupact import borrowed

        return self._plain.torch_tensors(stream, borrowed(y), borrowed(x))

    cupy_arrays = torch_tensors


class CudaCore:
    def __init__(self) -> None:
        import numpy
        from cuda import core

        self._core, self._numbers = core, (numpy.float32(2), numpy.int32(1))
        core.Device().set_current()
        self._code = core.ObjectCode.from_ptx(native.PTX.encode())
        self._config = core.LaunchConfig(grid=1, block=1)

    def _prefix(self, stream: int, arguments: int) -> tuple[object, ...]:
        kernel = self._code.get_kernel(native.name(arguments))
        return self._core.Stream.from_handle(stream), self._config, kernel

    def numbers(self, stream: int, address: int, arguments: int) -> Loop:
        values = [address, address, *self._numbers] * (arguments // 4)
        return calls(self._core.launch, *self._prefix(stream, arguments), *values)

    def torch_tensors(self, stream: int, y: Any, x: Any) -> Loop:
        launch, (target, config, kernel) = self._core.launch, self._prefix(stream, 4)
        a, n = self._numbers

        def loop(count: int) -> None:
            for _ in range(count):
                launch(target, config, kernel, y.data_ptr(), x.data_ptr(), a, n)

        return loop

    def cupy_arrays(self, stream: int, y: Any, x: Any) -> Loop:
        launch, (target, config, kernel) = self._core.launch, self._prefix(stream, 4)
        a, n = self._numbers

        def loop(count: int) -> None:
            for _ in range(count):
                launch(target, config, kernel, y.data.ptr, x.data.ptr, a, n)

        return loop

    def graph_nodes(self, address: int) -> Loop:
        from cuda.core.graph import GraphDefinition

        kernel, buffer = self._code.get_kernel(native.name(4)), self._core.Buffer
        work = self._config, kernel, buffer.from_handle(address, 1), address, *self._numbers
        return lambda count: calls(GraphDefinition().launch, *work)(count)


class CudaBindings:
    def __init__(self) -> None:
        from cuda.bindings import driver

        self._driver = driver
        self._library = driver.cuLibraryLoadData(native.PTX.encode() + b"\0", [], [], 0, [], [], 0)[
            1
        ]

    def numbers(self, stream: int, address: int, arguments: int) -> Loop:
        driver = self._driver
        kernel = driver.cuLibraryGetKernel(self._library, native.name(arguments).encode())[1]
        types = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_float, ctypes.c_int
        values = (address, address, 2.0, 1) * (arguments // 4), types * (arguments // 4)
        function = driver.cuKernelGetFunction(kernel)[1]
        work = function, 1, 1, 1, 1, 1, 1, 0, driver.CUstream(stream), values, 0
        if driver.cuLaunchKernel(*work)[0]:
            raise RuntimeError("cuda.bindings could not launch")
        return calls(driver.cuLaunchKernel, *work)


class CuPy:
    def __init__(self) -> None:
        import cupy
        import numpy

        self._cupy, self._numbers = cupy, (numpy.float32(2), numpy.int32(1))
        self._file = tempfile.NamedTemporaryFile("w", suffix=".ptx")  # noqa: SIM115
        print(native.PTX, file=self._file, flush=True)
        self._module = cupy.RawModule(path=self._file.name)

    def _launches(self, stream: int, *values: object) -> Loop:
        loop = calls(self._module.get_function(native.name(len(values))), (1,), (1,), values)
        current = self._cupy.cuda.ExternalStream(stream)

        def on_stream(count: int) -> None:
            with current:
                loop(count)

        return on_stream

    def numbers(self, stream: int, address: int, arguments: int) -> Loop:
        return self._launches(stream, *[address, address, *self._numbers] * (arguments // 4))

    def cupy_arrays(self, stream: int, y: Any, x: Any) -> Loop:
        return self._launches(stream, y, x, *self._numbers)

    def host_functions(self, stream: int) -> Loop:
        return calls(self._cupy.cuda.ExternalStream(stream).launch_host_func, _nothing, None)


class Triton:
    def __init__(self) -> None:
        import triton

        def takes_4(y, x, a, n):  # type: ignore[no-untyped-def]  # Triton reads annotations.
            pass

        self._kernel = triton.jit(takes_4)

    def torch_tensors(self, _stream: int, y: Any, x: Any) -> Loop:
        return calls(self._kernel[(1,)], y, x, 2.0, 3)


CONTESTANTS = {
    "cupact": Cupact,
    "cupact, borrowed": CupactBorrowed,
    "cuda.core": CudaCore,
    "cuda.bindings": CudaBindings,
    "CuPy": CuPy,
    "Triton": Triton,
}
