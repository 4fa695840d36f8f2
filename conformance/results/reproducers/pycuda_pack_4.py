"""PACK-4: an int4 that follows a pointer arrives shifted.

Expected: "received [1, 2, 3, 4]". Seen: the first two are 3 and 4.
"""

import sys

import numpy
import pycuda.autoprimaryctx  # noqa: F401
from pycuda import gpuarray
from pycuda.compiler import SourceModule

echo = SourceModule("__global__ void echo(int4 *out, int4 v) { *out = v; }").get_function("echo")
out = gpuarray.empty(4, numpy.int32)
echo(out, gpuarray.vec.make_int4(1, 2, 3, 4), block=(1, 1, 1))
print("received", out.get().tolist())
sys.exit(out.get().tolist() != [1, 2, 3, 4])
