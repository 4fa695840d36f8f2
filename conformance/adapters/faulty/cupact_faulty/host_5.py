"""The faulty implementation for HOST-5, which needs a free-threaded interpreter."""

import ctypes

import cupact

from ._base import Faulty

FAULT = ("HOST-5", "A thread stays attached to the interpreter while it waits for a stream")


class AttachedWait(Faulty):
    fault = FAULT

    def stream_wait(self, stream: cupact.Stream) -> None:
        # Unlike CDLL, PyDLL does not detach the thread for a call.
        ctypes.PyDLL("libcuda.so.1").cuStreamSynchronize(ctypes.c_void_p(stream.handle))
        stream.synchronize()
