"""PACK-1: a process's first launches corrupt a table. Needs free-threaded Python; fixed in 13.4.

Expected: "0 of 200 processes crashed". Arguments are packed before the driver sees the launch, so
no kernel is needed.
"""

import ctypes
import os
import sys
import threading
import time

from cuda.bindings import driver

THREADS, PROCESSES = 8, 200
TYPES = ctypes.c_bool, ctypes.c_byte, ctypes.c_int, ctypes.c_longlong, ctypes.c_float
VALUES = True, 1, 1, 1, 1.0


def launch(start):
    while time.monotonic() < start:
        pass
    driver.cuLaunchKernel(0, 1, 1, 1, 1, 1, 1, 0, 0, (VALUES, TYPES), 0)


def crashes():
    if child := os.fork():
        return os.waitpid(child, 0)[1] != 0
    start = time.monotonic() + 0.01
    threads = [threading.Thread(target=launch, args=(start,)) for _ in range(THREADS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    os._exit(0)


driver.cuDriverGetVersion()  # Loads the driver, without initializing it.
crashed = sum(crashes() for _ in range(PROCESSES))
print(f"{crashed} of {PROCESSES} processes crashed")
sys.exit(crashed > 0)
