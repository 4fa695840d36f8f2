"""Captures once, and replays with new arguments. Usage: python graph_replay.py saxpy.ptx"""

import sys
from array import array

import cupact

N = 1024
saxpy = cupact.Library(sys.argv[1]).kernel("saxpy", "float* y, const float* x, float a, int n")
stream = cupact.Stream()


def filled(value: float) -> cupact.Buffer:
    buffer = cupact.Buffer(N, "float32")
    cupact.fill(buffer, value, stream)
    return buffer


total, ones = filled(0), filled(1)
with stream.capture() as graph:
    saxpy[N // 256, 256](total, ones, 1.0, N)
(node,) = graph.nodes()
executable = graph.instantiate()
executable.launch(stream)

for step in (2, 3, 4):
    # Nothing else refers to the new buffer. It lasts until the last replay that reads it has ended.
    executable.set_arguments([node], [(total, filled(step), 10.0, N)])
    executable.launch(stream)

result = array("f", [0] * N)
cupact.copy(result, total, stream)
assert set(result) == {1 + 20 + 30 + 40}
print("total:", result[0])
