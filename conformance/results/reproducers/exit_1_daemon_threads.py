"""EXIT-1: a daemon thread crashes the process at exit.

Argument: cuda-core, pycuda, torch, or torch-cpu, which uses no CUDA.
Expected: status 0. Seen, on Python 3.12: SIGABRT or SIGSEGV. It is a race, and may take many runs.
Python ends a daemon thread that asks for the GIL during shutdown. From 3.14 on, it parks it.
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

elif sys.argv[1:] == ["pycuda"]:
    from pycuda import driver

    driver.init()
    context = driver.Device(0).retain_primary_context()

    def allocate_and_drop() -> None:
        context.push()
        driver.mem_alloc(1 << 16)
        context.synchronize()
        context.pop()

elif sys.argv[1:] in (["torch"], ["torch-cpu"]):
    import torch

    def allocate_and_drop() -> None:
        torch.empty(1 << 16, device="cuda" if sys.argv[1] == "torch" else "cpu")

else:
    sys.exit(__doc__)


def work() -> None:
    while True:
        allocate_and_drop()


allocate_and_drop()
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
