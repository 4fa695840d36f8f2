"""GRAPH-2: dropping a graph frees its host function under a launch in flight.

Expected: "ran", then "released". Seen: "released" first; the driver then calls freed memory.
"""

import faulthandler
import time

import cupy


class Callback:
    def __call__(self, _):
        print("ran", flush=True)

    def __del__(self):
        print("released", flush=True)


faulthandler.enable()
stream = cupy.cuda.Stream(non_blocking=True)
stream.begin_capture()
stream.launch_host_func(Callback(), None)
graph = stream.end_capture()

stream.launch_host_func(time.sleep, 1)  # Keeps the launch in flight.
graph.launch(stream)
del graph
stream.synchronize()
