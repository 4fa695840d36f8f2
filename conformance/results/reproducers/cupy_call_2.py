"""CALL-2: a host function that CUDA refuses is never released.

Expected: "released: True". Seen: "released: False".
"""

import contextlib
import gc
import sys
import weakref

import cupy


class Callback:
    def __call__(self, _):
        pass


callback = Callback()
watched = weakref.ref(callback)
stream = cupy.cuda.Stream()
if sys.argv[1] == "fault":
    cupy.RawKernel('extern "C" __global__ void fault() { __trap(); }', "fault")((1,), (1,), ())
    with contextlib.suppress(cupy.cuda.runtime.CUDARuntimeError):
        cupy.cuda.Device().synchronize()
else:
    stream.begin_capture()
try:
    if sys.argv[1] == "fault":
        stream.launch_host_func(callback, None)
    else:
        cupy.cuda.runtime.launchHostFunc(0, callback, 0)
except cupy.cuda.runtime.CUDARuntimeError as error:
    print("refused:", error)
del callback
gc.collect()
print("released:", watched() is None)
sys.exit(watched() is not None)
