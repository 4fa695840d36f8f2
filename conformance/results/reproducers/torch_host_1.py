"""HOST-1: torch.compile waits with the GIL. Argument: compiled, dispatcher or control.

A host function written in Python is pending, and needs the GIL to end. `compiled` fills the stream
with a compiled kernel, and the control with the same eager one. `dispatcher` reads a value under
the Python dispatcher, as torch.compile does while it compiles.
Expected, and seen for the control: "finished". Seen: a deadlock, and a traceback after 15 seconds.
"""

import contextlib
import ctypes
import faulthandler
import sys
import time

import torch
from torch._dispatch.python import enable_python_dispatcher

if sys.argv[1:] not in (["compiled"], ["dispatcher"], ["control"]):
    sys.exit(__doc__)
way = sys.argv[1]
sine = torch.compile(torch.sin) if way == "compiled" else torch.sin
x = torch.ones(1, device="cuda")
sine(x).item()

callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: time.sleep(4))
assert ctypes.CDLL("libcuda.so.1").cuLaunchHostFunc(None, callback, None) == 0
faulthandler.dump_traceback_later(15, exit=True)
for _ in range(0 if way == "dispatcher" else 2000):  # A stream is full at about 1,020.
    sine(x)
with enable_python_dispatcher() if way == "dispatcher" else contextlib.nullcontext():
    x.item()
print("finished")
