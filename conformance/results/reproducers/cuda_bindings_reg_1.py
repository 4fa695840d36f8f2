"""REG-1: threads that register callbacks corrupt a map. Needs free-threaded Python; fixed in 13.5.

Expected: "survived". Seen: SIGSEGV or SIGABRT.
"""

import ctypes
import threading

from cuda.bindings import driver

callback = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p).value


def come_and_go():
    for _ in range(500):
        handles = [driver.cuDeviceRegisterAsyncNotification(0, callback, 0)[1] for _ in range(4)]
        for handle in handles:
            driver.cuDeviceUnregisterAsyncNotification(0, handle)


driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(0)
threads = [threading.Thread(target=come_and_go) for _ in range(8)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print("survived")
