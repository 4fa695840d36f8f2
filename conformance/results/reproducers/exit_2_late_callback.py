"""EXIT-2: a callback that falls due during shutdown takes the GIL, which ends the driver's thread.

Argument: cuda-core or cupy; or `control`, for a callback that bypasses both.
Expected, and seen for the control: "the stream finished". Seen: "the stream is stuck".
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
