"""OBJ-1: one thread drops a graph while another drops the executable that was made from it.

They are distinct objects, but the driver cannot destroy both at once, and cuda.core lets the two
calls overlap. With the argument `control`, the drops take turns.
Expected: "survived". Seen: SIGSEGV or SIGABRT. It is a race.
"""

import contextlib
import faulthandler
import sys
import threading
import time

from cuda.core import Device
from cuda.core.graph import GraphDefinition

SECONDS = 5
turn = threading.Lock() if sys.argv[1:] == ["control"] else contextlib.nullcontext()
device = Device(0)
device.set_current()
memory = device.allocate(4, stream=device.default_stream)
together = threading.Barrier(2)
executables = []


def drop_executables() -> None:
    device.set_current()
    while True:
        together.wait()
        with turn:
            executables.clear()
        together.wait()


faulthandler.enable()
faulthandler.dump_traceback_later(3 * SECONDS, exit=True)
threading.Thread(target=drop_executables, daemon=True).start()
end = time.monotonic() + SECONDS
while time.monotonic() < end:
    graph = GraphDefinition()
    for _ in range(20):
        graph.memset(int(memory.handle), 0, 4)
    executables += (graph.instantiate() for _ in range(4))
    together.wait()
    with turn:
        del graph
    together.wait()
print("survived")
