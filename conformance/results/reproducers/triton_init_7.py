"""INIT-7: threads that make a self-tuning kernel's first call together fail.

Expected: "0 of 8 threads failed". Seen: TypeError, "'NoneType' object is not a mapping".
"""

import sys
import threading

import torch
import triton
import triton.language as tl

THREADS = 8


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 2, 4)], key=[])
@triton.jit
def store(out):
    tl.store(out, 7)


together = threading.Barrier(THREADS)
failures = []


def first_call(out):
    together.wait()
    try:
        store[(1,)](out)
    except Exception as error:
        failures.append(repr(error))


outputs = [torch.zeros(1, dtype=torch.int32, device="cuda") for _ in range(THREADS)]
threads = [threading.Thread(target=first_call, args=(out,)) for out in outputs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(f"{len(failures)} of {THREADS} threads failed", *set(failures), sep="\n")
sys.exit(bool(failures))
