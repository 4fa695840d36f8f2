"""HOST-1 and HOST-2: PyCUDA waits in the driver with the GIL. Argument: launch, drop or control.

Another library's host function, written in Python, needs the GIL to end. The control waits for it
through Stream.synchronize(), which gives the GIL up.
Expected, and seen for the control: "finished". Seen: a deadlock, and a traceback after 8 seconds.
"""

import ctypes
import faulthandler
import sys
import time

import pycuda.autoprimaryctx  # noqa: F401
from pycuda import driver
from pycuda.compiler import SourceModule

nothing = SourceModule("__global__ void nothing() {}").get_function("nothing")
stream, memory = driver.Stream(), driver.mem_alloc(1 << 24)
nothing(block=(1, 1, 1), stream=stream)

callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: time.sleep(1))
libcuda = ctypes.CDLL("libcuda.so.1")
assert libcuda.cuLaunchHostFunc(ctypes.c_void_p(stream.handle), callback, None) == 0
faulthandler.dump_traceback_later(8, exit=True)
match sys.argv[1:]:
    case ["launch"]:
        for _ in range(2000):  # A stream is full at about 1,020.
            nothing(block=(1, 1, 1), stream=stream)
    case ["drop"]:
        del memory
    case ["control"]:
        pass
    case _:
        sys.exit(__doc__)
stream.synchronize()
print("finished")
