"""EXIT-1: a program that ends with host functions queued does not exit.

Expected: a prompt exit. Seen: "done", and then a hang, which the alarm ends after 8 seconds.
All of the host functions together last one second.
"""

import signal
import time

import cupy

kernel = cupy.RawKernel('extern "C" __global__ void nothing(char *) {}', "nothing")
array = cupy.empty(4, cupy.uint8)
stream = cupy.cuda.Stream(non_blocking=True)
with stream:
    kernel((1,), (1,), (array,))
for _ in range(200):
    stream.launch_host_func(time.sleep, 0.005)
print("done", flush=True)
signal.alarm(8)
