"""INIT-3: a signal's handler that uses CUDA deadlocks if it runs during PyTorch's first use of it.

A finalizer that the collector runs there does the same.
Expected: "finished". Seen: a deadlock in _lazy_init(), and a traceback after 15 seconds.
"""

import faulthandler
import signal

import torch


def use_cuda_once_initializing(_signal, _frame) -> None:
    if torch.cuda._initialization_lock.locked():  # Only to make the timing certain.
        torch.empty(1, device="cuda")
    else:
        signal.setitimer(signal.ITIMER_REAL, 0.001)


faulthandler.dump_traceback_later(15, exit=True)
signal.signal(signal.SIGALRM, use_cuda_once_initializing)
signal.setitimer(signal.ITIMER_REAL, 0.001)
torch.cuda.init()
signal.setitimer(signal.ITIMER_REAL, 0)
print("finished")
