"""CALL-6: a host function's exception is lost.

Expected: the ValueError, in sys.unraisablehook. Seen: "reported: []". Standard error has one line,
"Exception ignored in: ..._HostFnFunc", with no type, message or traceback.
"""

import sys

import cupy


def fail(_):
    raise ValueError("the cause")


reported = []
sys.unraisablehook = lambda report: reported.append(report.exc_value)
stream = cupy.cuda.Stream()
stream.launch_host_func(fail, None)
stream.synchronize()
print("reported:", reported)
sys.exit(not reported)
