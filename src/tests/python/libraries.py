"""The real PyTorch and CuPy, behind one interface."""

import contextlib
import gc

import cupact
import pytest

# Large enough to have a block of its own in either library's pool.
LARGE = 1 << 24


class Torch:
    is_torch = True

    def __init__(self):
        self.module = torch = pytest.importorskip("torch")
        self.Stream, self.using = torch.cuda.Stream, torch.cuda.stream
        self.current_stream, self.synchronize = torch.cuda.current_stream, torch.cuda.synchronize
        self.used = torch.cuda.memory_allocated
        self.reserved, self.empty_pool = torch.cuda.memory_reserved, torch.cuda.empty_cache

    def empty(self, count, dtype="int32"):
        return self.module.empty(count, dtype=getattr(self.module, dtype), device="cuda")

    def address(self, array):
        return array.data_ptr()

    @contextlib.contextmanager
    def capped(self, nbytes):
        cuda = self.module.cuda
        cuda.set_per_process_memory_fraction((self.reserved() + nbytes) / cuda.mem_get_info()[1])
        try:
            yield
        finally:
            cuda.set_per_process_memory_fraction(1.0)

    def capture(self, stream, work):
        graph = self.module.cuda.CUDAGraph()
        with self.module.cuda.graph(graph, stream=stream):
            work()
        return graph.replay


class CuPy:
    is_torch = False

    def __init__(self):
        self.module = pytest.importorskip("cupy")
        self.current_stream = self.module.cuda.get_current_stream
        self.synchronize = self.module.cuda.runtime.deviceSynchronize
        self.pool = pool = self.module.get_default_memory_pool()
        self.reserved, self.empty_pool = pool.total_bytes, pool.free_all_blocks
        self.using, self.used = lambda stream: stream, pool.used_bytes

    def Stream(self):
        return self.module.cuda.Stream(non_blocking=True)

    def empty(self, count, dtype="int32"):
        return self.module.empty(count, dtype)

    def address(self, array):
        return array.data.ptr

    @contextlib.contextmanager
    def capped(self, nbytes):
        self.pool.set_limit(self.reserved() + nbytes)
        try:
            yield
        finally:
            self.pool.set_limit(0)

    def capture(self, stream, work):
        with stream:
            stream.begin_capture()
            work()
            return stream.end_capture().launch


def emptied(library):
    library.empty(1)[:] = 0
    gc.collect()
    gc.freeze()  # The frameworks have so many objects that each collection would take long.
    cupact.trim()
    library.empty_pool()
    yield library
    cupact.synchronize()


def filled(lib, count, value, dtype="int32"):
    array = lib.empty(count, dtype)
    array[:] = value
    cupact.synchronize()
    return array
