"""INIT-1: threads that make their first calls together fail.

Expected: "0 of 8 threads failed". Seen: CUDA_ERROR_NOT_INITIALIZED, or "key already in dictionary".
"""

import sys
import threading

from numba import cuda

THREADS = 8
together = threading.Barrier(THREADS)
failures = []


def first_use() -> None:
    together.wait()
    try:
        with cuda.gpus[0]:
            cuda.stream()
    except Exception as error:
        failures.append(repr(error))


threads = [threading.Thread(target=first_use) for _ in range(THREADS)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(f"{len(failures)} of {THREADS} threads failed", *set(failures), sep="\n")
sys.exit(bool(failures))
