"""EXIT-1: a daemon thread aborts the process at exit.

Argument: cuda-core, torch, or torch-cpu, which uses no CUDA at all.
Expected: status 0. Seen, on Python 3.12: "terminate called without an active exception", SIGABRT.
It is a race, so it may take a few runs. From Python 3.14 such a thread hangs, and the exit goes on.
"""

import sys
import threading
import time

if sys.argv[1:] == ["cuda-core"]:
    from cuda.core import Device

    def allocate_and_drop() -> None:
        device = Device(0)
        device.set_current()
        device.allocate(1 << 16, stream=device.default_stream)

elif sys.argv[1:] in (["torch"], ["torch-cpu"]):
    import torch

    where = "cuda" if sys.argv[1] == "torch" else "cpu"

    def allocate_and_drop() -> None:
        torch.empty(1 << 16, device=where)

else:
    sys.exit(__doc__)


def work() -> None:
    while True:
        allocate_and_drop()


allocate_and_drop()
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
