"""GRAPH-5: a captured cuLaunchHostFunc survives only one replay.

Expected: "runs: 1" to "runs: 3". Seen: "runs: 1", then SIGSEGV.
"""

import ctypes

from cuda.bindings import driver


def check(result):
    assert result[0] == driver.CUresult.CUDA_SUCCESS, result
    return result[-1]


runs = []
callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(runs.append)

check(driver.cuInit(0))
check(driver.cuCtxSetCurrent(check(driver.cuDevicePrimaryCtxRetain(0))))
stream = check(driver.cuStreamCreate(1))
check(driver.cuStreamBeginCapture(stream, driver.CUstreamCaptureMode(0)))
check(driver.cuLaunchHostFunc(stream, ctypes.cast(callback, ctypes.c_void_p).value, 0))
executable = check(driver.cuGraphInstantiate(check(driver.cuStreamEndCapture(stream)), 0))
for _ in range(3):
    check(driver.cuGraphLaunch(executable, stream))
    check(driver.cuStreamSynchronize(stream))
    print("runs:", len(runs), flush=True)
