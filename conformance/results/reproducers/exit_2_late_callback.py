"""EXIT-2: a callback that falls due during shutdown takes the GIL, which ends the driver's thread.

Argument: cuda-bindings, cuda-core or cupy; or `control`, for a callback that bypasses them all.
Expected, and seen for the control: "the stream finished". Seen: "the stream is stuck".
cuda.bindings 13.3.1 has the fault, and 13.5.1 does not.
"""

import ctypes
import os
import sys
import time

libc, libcuda = ctypes.CDLL(None), ctypes.CDLL("libcuda.so.1")
context, stream = ctypes.c_void_p(), ctypes.c_void_p()
assert libcuda.cuInit(0) == 0
assert libcuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert libcuda.cuCtxSetCurrent(context) == 0
assert libcuda.cuStreamCreate(ctypes.byref(stream), 1) == 0


def hold_until_shutdown() -> None:
    assert libcuda.cuLaunchHostFunc(stream, libc.sleep, ctypes.c_void_p(2)) == 0


class Foreign:
    def __cuda_stream__(self) -> tuple[int, int | None]:
        return 0, stream.value


match sys.argv[1:]:
    case ["control"]:
        hold_until_shutdown()
        libcuda.cuLaunchHostFunc(stream, libc.getpid, None)
    case ["cuda-bindings"]:
        from cuda.bindings import driver

        hold_until_shutdown()  # Even a C function is called with the GIL.
        driver.cuLaunchHostFunc(stream.value, ctypes.cast(libc.getpid, ctypes.c_void_p).value, 0)
    case ["cuda-core"]:
        from cuda.core import Stream
        from cuda.core.graph import GraphDefinition

        graph = GraphDefinition()
        graph.callback(os.getpid)
        executable = graph.instantiate()
        hold_until_shutdown()
        executable.launch(Stream.from_handle(stream.value))
    case ["cupy"]:
        import cupy

        hold_until_shutdown()
        cupy.cuda.Stream.from_external(Foreign()).launch_host_func(id, None)
    case _:
        sys.exit(__doc__)


class Witness:
    def __del__(self, sleep=time.sleep, query=libcuda.cuStreamQuery, stream=stream, os=os):
        sleep(4)
        stuck = query(stream) != 0
        os.write(1, b"the stream is stuck\n" if stuck else b"the stream finished\n")
        os._exit(stuck)


sys.modules["witness"] = Witness()  # The first thing to go once shutdown has begun.
