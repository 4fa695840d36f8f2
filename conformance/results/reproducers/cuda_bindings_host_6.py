"""HOST-6: a log listener takes the GIL inside the driver, even if it is a C function.

One thread's call logs with the GIL released. Another's logs with the GIL held, as a call from any
extension module may. With the argument `control`, the same listener is registered through ctypes.
Expected, and seen for the control: "finished". Seen: a deadlock, and a traceback after 8 seconds.
"""

import ctypes
import faulthandler
import sys
import threading
import time

from cuda.bindings import driver

releasing_gil, holding_gil = ctypes.CDLL("libcuda.so.1"), ctypes.PyDLL("libcuda.so.1")
listener = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p)
driver.cuInit(0)
if sys.argv[1:] == ["control"]:
    assert releasing_gil.cuLogsRegisterCallback(listener, None, (ctypes.c_void_p * 1)()) == 0
else:
    assert driver.cuLogsRegisterCallback(listener.value, 0)[0] == driver.CUresult.CUDA_SUCCESS


def log_errors(libcuda: ctypes.CDLL) -> None:
    end = time.monotonic() + 1
    while time.monotonic() < end:
        libcuda.cuDeviceGet((ctypes.c_int * 1)(), 999)


faulthandler.dump_traceback_later(8, exit=True)
other = threading.Thread(target=log_errors, args=(releasing_gil,))
other.start()
log_errors(holding_gil)
other.join()
print("finished")
