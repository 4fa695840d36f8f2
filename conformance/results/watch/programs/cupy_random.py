"""CuPy computes on two streams, replays a graph, and makes a random generator."""

import cupy

x = cupy.arange(1 << 16, dtype="float32")
side = cupy.cuda.Stream(non_blocking=True)
side.wait_event(cupy.cuda.get_current_stream().record())
with side:
    y = cupy.fft.fft(x).real.copy()
    cupy.add(y, x, out=y)
    side.begin_capture()
    cupy.add(y, x, out=y)
    side.end_capture().launch()
side.synchronize()
print(cupy.sort(y)[-1], cupy.random.RandomState(1).rand(3))
