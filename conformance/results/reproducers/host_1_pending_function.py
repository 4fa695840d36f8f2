"""HOST-1: a library waits in the driver with the GIL. Argument: cupy, jax or control.

A host function written in Python is pending, and needs the GIL to end. The control waits for it
with the GIL released.
Expected, and seen for the control: "finished". Seen: a deadlock, and a traceback after 8 seconds.
"""

import ctypes
import faulthandler
import sys
import time

libcuda = ctypes.CDLL("libcuda.so.1")
match sys.argv[1:]:
    case ["cupy"]:
        import cupy

        def wait_in_driver() -> None:
            cupy.random.RandomState(1).rand(3)

        wait_in_driver()  # Compiles and loads all that it needs.
    case ["jax"]:
        import jax

        jax.jit(lambda x: 2 * x + 1)(jax.numpy.ones(8)).block_until_ready()
        wait_in_driver = jax.clear_caches
    case ["control"]:
        wait_in_driver = libcuda.cuCtxSynchronize
    case _:
        sys.exit(__doc__)

context, stream = ctypes.c_void_p(), ctypes.c_void_p()
assert libcuda.cuInit(0) == 0
assert libcuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert libcuda.cuCtxSetCurrent(context) == 0
assert libcuda.cuStreamCreate(ctypes.byref(stream), 1) == 0
callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: time.sleep(2))
assert libcuda.cuLaunchHostFunc(stream, callback, None) == 0
faulthandler.dump_traceback_later(8, exit=True)
wait_in_driver()
assert libcuda.cuStreamSynchronize(stream) == 0
print("finished")
