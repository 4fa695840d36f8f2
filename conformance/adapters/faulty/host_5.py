"""The faulty implementation for HOST-5, which needs a free-threaded interpreter."""

import ctypes

import cupact
from cupact_adapters.python import Cupact  # type: ignore[import-not-found]

FAULT = ("HOST-5", "A thread stays attached to the interpreter while it waits for a stream")


# Its package has that name only once it is built.
class AttachedWait(Cupact):  # type: ignore[misc]
    def describe(self) -> dict[str, str]:
        name, mistake = FAULT
        return {**super().describe(), "name": f"faulty/{name}", "mistake": mistake}

    def stream_wait(self, stream: cupact.Stream) -> None:
        # Unlike CDLL, PyDLL does not detach the thread for a call.
        ctypes.PyDLL("libcuda.so.1").cuStreamSynchronize(ctypes.c_void_p(stream.handle))
        stream.synchronize()
