"""CALL-2: a host function that CUDA refuses is never released.

Expected: "released: True". Seen: "released: False".
"""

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
stream.begin_capture()  # CUDA now refuses work on the legacy stream.
try:
    cupy.cuda.runtime.launchHostFunc(0, callback, 0)
except cupy.cuda.runtime.CUDARuntimeError as error:
    print("refused:", error)
del callback
gc.collect()
print("released:", watched() is None)
sys.exit(watched() is not None)
