"""LAUNCH-1: a thread that has pushed no context cannot launch. PyCUDA's manual says so.

Expected: "launched". Seen: "cuFuncSetBlockShape failed: invalid device context".
"""

from concurrent.futures import ThreadPoolExecutor

import pycuda.autoprimaryctx  # noqa: F401
from pycuda import driver
from pycuda.compiler import SourceModule

nothing = SourceModule("__global__ void nothing() {}").get_function("nothing")
with ThreadPoolExecutor() as pool:
    pool.submit(nothing, block=(1, 1, 1), stream=driver.Stream()).result()
print("launched")
