"""The base class: cupact_adapter.h in Python's terms."""

import enum
from collections.abc import Mapping
from types import ModuleType
from typing import Any, ClassVar, Literal

from ._errors import Lacking, LibraryError, Unsupported
from ._values import ForeignArray, Memory, Payload
from ._work import Launch, Work

Source = Literal["log", "notifications"]
View = Literal["transposed", "negated"]


class FinalizerThread(enum.IntEnum):
    """Where the library's manual says that deferred finalizers run."""

    UNDECLARED = 0
    LIBRARY = 1
    MAIN = 2
    MAIN_BY_REQUEST = 3


class Adapter:
    """Translates for one library. It adds no lock, check or reference, and expects nothing.

    Define the operations that the library has, and raise Lacking for a form that it lacks.
    Methods are called from many threads at once, and from callbacks. What one returns comes back
    as an argument, and the case holds the only reference to it. Neither importing the adapter,
    nor __init__, nor describe() may use the driver, so that cases can watch the first use.
    """

    adapter_version: ClassVar[int]
    """Required: 1."""
    library: ModuleType
    """Required: the module under test."""
    errors: tuple[type[BaseException], ...] = ()
    """What the library's C functions raise. They leave no frame to show whose exception it is."""
    raw_binding: ClassVar[bool] = False
    """The library mirrors CUDA's C API, so set-up and ownership are its caller's."""
    lacks: ClassVar[Mapping[str, str]] = {}
    """The operations that the library has no feature for, each with the reason."""

    def describe(self) -> dict[str, str]:
        """Facts for the report. `name` and `version` are required."""
        return {"name": self.library.__name__, "version": self.library.__version__}

    # Objects

    def close(self, thing: Any) -> None:
        raise Unsupported

    def library_load(self, ptx: str) -> object:
        raise Unsupported

    def library_compile(self) -> object:
        """In place of library_load(): a new set of the library's own kernels, shared with none."""
        raise Unsupported

    def kernel_get(self, library: Any, name: str, signature: str) -> object:
        """The signature is as in the kernel's source: "float* y, int n".

        With no library_load(), give the library's own equivalent of the kernel. `library` is then
        None for one that all callers share, or a set from library_compile().
        """
        raise Unsupported

    def kernel_tuned(self) -> object:
        """A new kernel that does what `store` does, and that its first launch compiles or tunes."""
        raise Unsupported

    def stream_create(self, device: int) -> object:
        raise Unsupported

    def stream_adopt(self, device: int, handle: int) -> object:
        raise Unsupported

    def buffer_create(self, device: int, memory: Memory, size: int) -> object:
        """Of `size` bytes. Cases pass it for pointers to any type."""
        raise Unsupported

    def buffer_adopt(self, array: ForeignArray) -> object:
        raise Unsupported

    def buffer_export(self, buffer: Any, handle: int) -> object:
        """The unversioned DLPack capsule that an importer on that CUstream gets."""
        if not hasattr(buffer, "__dlpack__"):
            raise Lacking(f"{type(buffer).__name__} has no __dlpack__")
        try:
            return buffer.__dlpack__(stream=handle)
        except Exception as error:
            raise LibraryError(f"{type(error).__name__}: {error}") from error

    def array_view(self, array: ForeignArray, view: View) -> object:
        """A kernel's argument that shows four floats transposed, or with a pending negation."""
        raise Unsupported

    def handle(self, thing: Any) -> int:
        """A stream's CUstream, or a buffer's address."""
        raise Unsupported

    # Work

    def enqueue(self, stream: Any, work: Work) -> None:
        raise Unsupported

    def enqueue_unnamed(self, work: Launch) -> None:
        """Launches, and names no stream."""
        raise Unsupported

    def stream_select(self, stream: Any) -> None:
        """For a library that has a current stream: makes this one current on this thread."""
        raise Unsupported

    def stream_wait(self, stream: Any) -> None:
        raise Unsupported

    def device_wait(self, device: int) -> None:
        raise Unsupported

    # Callbacks. Dropping a completion or a listener neither cancels nor removes it.

    def on_completion(self, stream: Any, payload: Payload) -> object:
        """Runs payload(error or None) after the stream's work, where it may call the library."""
        raise Unsupported

    def completion_wait(self, completion: Any) -> None:
        raise Unsupported

    def listen(self, source: Source, payload: Payload) -> object:
        """Runs payload(message) for each entry of the driver's log, or notification of device 0."""
        raise Unsupported

    def unlisten(self, listener: Any) -> None:
        raise Unsupported

    def set_error_hook(self, payload: Payload) -> None:
        """Runs payload(message) for failures that have no caller. See report_unraisable_to()."""
        raise Unsupported

    # Graphs, on device 0. A node keeps no work alive, and it names its node in the graph that it
    # was added to and in that graph's executables.

    def capture_begin(self, stream: Any) -> object:
        raise Unsupported

    def capture_end(self, capture: Any) -> object:
        """Gives the graph."""
        raise Unsupported

    def graph_create(self) -> object:
        raise Unsupported

    def graph_add(self, graph: Any, work: Work, after: Any | None) -> object:
        """Gives the node."""
        raise Unsupported

    def graph_edit(self, graph: Any, node: Any, work: Work) -> None:
        raise Unsupported

    def graph_remove(self, graph: Any, node: Any) -> None:
        raise Unsupported

    def graph_clone(self, graph: Any) -> object:
        raise Unsupported

    def instantiate(self, graph: Any) -> object:
        raise Unsupported

    def executable_update(self, executable: Any, graph: Any) -> None:
        raise Unsupported

    def executable_edit(self, executable: Any, node: Any, work: Work) -> None:
        raise Unsupported

    # Cleanup

    def drain(self) -> None:
        """Waits for the cleanup that is due."""
        raise Unsupported

    def trim(self) -> None:
        """Gives back cached memory and dropped code."""
        raise Unsupported

    def finalizer_thread(self) -> FinalizerThread:
        return FinalizerThread.UNDECLARED

    def finalize_on_main_thread(self) -> None:
        raise Unsupported
