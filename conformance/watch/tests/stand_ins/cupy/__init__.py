"""Calls memory hooks as CuPy's pool does, with one set for each thread."""

import threading
import types

_own = threading.local()


class MemoryHook:
    def __enter__(self):
        _own.hook = self

    def __exit__(self, *_):
        del _own.hook


cuda = types.SimpleNamespace(MemoryHook=MemoryHook)


def allocated(address, size):
    _own.hook.malloc_postprocess(device_id=0, size=size, mem_size=size, mem_ptr=address, pmem_id=0)


def freed(address, size):
    _own.hook.free_preprocess(device_id=0, mem_size=size, mem_ptr=address, pmem_id=0)
