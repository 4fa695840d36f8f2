"""The hooks into PyTorch's and CuPy's pools. Neither is imported unless the program does so."""

from __future__ import annotations

import ctypes
import importlib.machinery
import importlib.util
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_private_ranges: list[range] = []


@ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_size_t)  # type: ignore[untyped-decorator]
def _is_in_private_pool(address: int) -> bool:
    """A snapshot is slow, and torch.compile asks about many blocks of one pool."""
    if not any(address in known for known in _private_ranges):
        try:
            _private_ranges[:] = (
                range(segment["address"], segment["address"] + segment["total_size"])
                for segment in sys.modules["torch"].cuda.memory_snapshot()
                if tuple(segment["segment_pool_id"]) != (0, 0)
            )
        except Exception:
            return True  # Then nothing is said of the block.
    return any(address in known for known in _private_ranges)


def _hook_cupy(cupy: Any, library: ctypes.PyDLL) -> None:
    import threading

    note = library.cupact_watch_cupy_block
    note.argtypes, note.restype = (ctypes.c_size_t, ctypes.c_int64), None

    class Hook(cupy.cuda.MemoryHook):  # type: ignore[misc]
        name = "cupact-watch"

        def malloc_postprocess(self, *, mem_ptr: int, mem_size: int, **_: int) -> None:
            note(mem_ptr, mem_size)

        def free_preprocess(self, *, mem_ptr: int, mem_size: int, **_: int) -> None:
            note(mem_ptr, -mem_size)

    # CuPy keeps its hooks for each thread.
    def bootstrap_with_hook(thread: threading.Thread) -> None:
        with Hook():
            bootstrap(thread)

    bootstrap = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]
    threading.Thread._bootstrap_inner = bootstrap_with_hook  # type: ignore[attr-defined]
    Hook().__enter__()


class _CupyFinder:
    """Finds CuPy as the other finders do, and hooks it once it has been imported."""

    def __init__(self, library: ctypes.PyDLL) -> None:
        self._library = library
        self._searching = False

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name != "cupy" or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            execute = spec.loader.exec_module

            def execute_and_hook(module: ModuleType) -> None:
                execute(module)
                if hasattr(getattr(module, "cuda", None), "MemoryHook"):
                    _hook_cupy(module, self._library)

            spec.loader.exec_module = execute_and_hook  # type: ignore[method-assign]
        return spec


def attach(library: ctypes.PyDLL) -> None:
    library.cupact_watch_set_pool_query(_is_in_private_pool)
    sys.meta_path.insert(0, _CupyFinder(library))
