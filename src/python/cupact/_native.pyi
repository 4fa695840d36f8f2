"""Each function is marked with who may call it. Properties may be read anywhere.

- [concurrent] Any thread, at the same time as any other call, but not a host function.
- [anywhere] The same, and a host function too.
- [exclusive] Like concurrent, but two such calls on one Graph or Executable must not overlap.
  If they do, one raises BusyError.
"""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from types import TracebackType
from typing import Any, Final, Literal, Protocol, Self, TypeAlias, final

from _typeshed import ReadableBuffer, structseq

from ._completion import Completion

__version__: Final[str]
MAX_ARGUMENT_BYTES: Final[int]
"""The most that one kernel's arguments can take."""
MAX_KEPT_BYTES: Final[int]
"""Once a device's unfinished work keeps this much memory that you have dropped, work that brings
new memory first waits for it."""

class _HasStream(Protocol):
    """Another library's stream, by the CUDA stream protocol."""
    def __cuda_stream__(self) -> tuple[int, int]: ...

_StreamLike: TypeAlias = Stream | _HasStream
"""A stream of cupact, PyTorch, CuPy or any library with the protocol."""
_Size: TypeAlias = int | Sequence[int]
"""One to three extents."""
_DType: TypeAlias = object
"""A name such as "float32", or a NumPy, CuPy, JAX or PyTorch dtype. None is raw memory."""
_Work: TypeAlias = Callable[..., object] | Graph | None
"""A Launcher (in an edit, None keeps the node's), `copy`, `fill`, a child Graph, or any other
callable, which becomes a host function. Its arguments follow it."""

class Error(RuntimeError):
    """A failure in cupact. A wrong value is a plain ValueError, a wrong kind a TypeError, and a
    timeout a TimeoutError."""

    driver_code: int
    """The CUresult behind it, or 0."""

class RangeError(Error, OverflowError, ValueError):
    """A number does not fit its parameter."""

class NotFoundError(Error, LookupError):
    """No such file, kernel, variable or node."""

class ClosedError(Error, ValueError):
    """The object has been closed."""

class BusyError(Error):
    """Another exclusive call is using the graph or executable."""

class CaptureError(Error):
    """Not possible during a capture, or the capture is broken."""

class OutOfMemoryError(Error, MemoryError):
    """Out of device memory, host memory or threads."""

class NoDriverError(Error):
    """No usable driver or GPU."""

class UnsupportedError(Error):
    """This driver or device lacks the feature."""

class DriverError(Error):
    """Any other failure of the driver, GPU faults included."""

class HostFunctionError(Error):
    """A host function made a call that it may not."""

class DeadlockError(Error):
    """The call would wait for itself."""

class ForkedError(Error):
    """The process was forked after its parent's first use."""

class ShutdownError(Error):
    """Python is shutting down."""

class CleanupWarning(RuntimeWarning):
    """A failure that has no caller. A callback's exception goes to sys.unraisablehook."""

class _Object:
    """The base of the classes that can be closed. A `with` statement closes one as it ends."""
    @property
    def closed(self) -> bool:
        """Whether it has been closed."""
    def close(self) -> None:
        """Makes later use an error. Work and graphs that use the object keep what they need.
        [anywhere], but [exclusive] for a Graph or an Executable."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

@final
class Library(_Object):
    """Device code, loaded for every device."""
    def __new__(cls, source: str | PathLike[str] | ReadableBuffer) -> Self:
        """Loads a file, PTX text, or the bytes of PTX, a cubin or a fatbin. [concurrent]"""
    @property
    def kernel_names(self) -> tuple[str, ...]:
        """Its kernels' names, sorted."""
    def kernel(self, name: str, signature: str | None = None) -> Kernel:
        """Looks a kernel up by its symbol or its C++ name, such as `ns::rms<float>`. The signature
        is its parameter list, as in the source. With none, a mangled name supplies it; other
        kernels take only values that carry their own type. [concurrent]"""
    def variable(self, name: str, dtype: _DType = None, *, device: int | None = None) -> Buffer:
        """A `__device__` or `__constant__` variable, as a Buffer. [concurrent]"""
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, memo: object, /) -> Self: ...

@final
class Parameter(structseq[Any], tuple[str, int, int]):
    """One parameter of a kernel."""

    __match_args__: Final = ("text", "offset", "nbytes")
    @property
    def text(self) -> str:
        """As declared, such as `const float* x`; empty without a signature."""
    @property
    def offset(self) -> int:
        """Where it lies among the arguments, in bytes."""
    @property
    def nbytes(self) -> int:
        """Its size in bytes."""

@final
class Kernel(_Object):
    """Launch it with `kernel[grid, block](*arguments)`."""
    @staticmethod
    def adopt(kernel: object, signature: str | None = None) -> Kernel:
        """Wraps and keeps a cuda.core Kernel, or a CuPy RawKernel or Function. [concurrent]"""
    @staticmethod
    def from_handle(
        handle: int,
        signature: str | None = None,
        *,
        owner: object = None,
        function: bool = False,
        device: int | None = None,
    ) -> Kernel:
        """Wraps a CUkernel or, with `function`, a CUfunction of `device`. [concurrent]"""
    @property
    def name(self) -> str:
        """Its name in the device code."""
    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Its parameters, in order."""
    def __getitem__(
        self,
        config: tuple[_Size, _Size]
        | tuple[_Size, _Size, _StreamLike | None]
        | tuple[_Size, _Size, _StreamLike | None, int],
        /,
    ) -> Launcher:
        """`kernel[grid, block, stream, shared_bytes]`; the last two are optional. [concurrent]"""
    def configure(
        self,
        grid: _Size,
        block: _Size,
        stream: _StreamLike | None = None,
        shared_bytes: int = 0,
        *,
        cluster: _Size | None = None,
        priority: int = 0,
        cooperative: bool = False,
        dependent: bool = False,
    ) -> Launcher:
        """Like `kernel[...]`, with every option. `cluster` counts blocks, a `priority` of 0 leaves
        the stream's, and a `dependent` launch may start once the kernel before it has triggered its
        dependents. [concurrent]"""
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, memo: object, /) -> Self: ...

@final
class Launcher:
    """A kernel with its configuration. It is immutable."""
    @property
    def kernel(self) -> Kernel:
        """The kernel that it launches."""
    def __call__(self, *args: object) -> None:
        """Checks, packs and launches. The arrays' memory is not reused until it has finished. With
        an empty grid, nothing is launched. [concurrent]"""
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, memo: object, /) -> Self: ...

@final
class Stream(_Object):
    """A queue of work on one device."""
    def __new__(cls, device: int | None = None, *, priority: int = 0) -> Self:
        """A new one is not ordered with the legacy stream. A lower priority runs sooner.
        [concurrent]"""
    @staticmethod
    def adopt(
        stream: _StreamLike | int, *, device: int | None = None, owner: object = None
    ) -> Stream:
        """Wraps and keeps another library's stream, or wraps a handle: 0 is the legacy stream.
        [concurrent]"""
    @property
    def handle(self) -> int:
        """The CUstream."""
    @property
    def device(self) -> int:
        """Its device's number."""
    def __cuda_stream__(self) -> tuple[int, int]: ...
    def is_capturing(self) -> bool:
        """Whether it is in anyone's capture. [concurrent]"""
    def query(self) -> bool:
        """Whether all of its work has finished. [concurrent]"""
    def synchronize(self) -> None:
        """Waits for the work now on it. [concurrent]"""
    def wait(self, other: object, /) -> None:
        """Makes later work wait for what is now on another stream, or for an event of cupact,
        PyTorch or CuPy. [concurrent]"""
    def host_function(self, function: Callable[..., object], /, *args: object) -> None:
        """Calls `function(*args)` on the driver's thread, holding the stream back. It may not use
        CUDA. Prefer `on_completion()`. [concurrent]"""
    def on_completion(self, callback: Callable[[Error | None], object] | None = None) -> Completion:
        """A future for the work now on the stream. `callback(error)` runs first, on cupact's
        callback thread; `error` is None unless the GPU has faulted. [concurrent]"""
    def capture(self) -> Capture:
        """For a `with` statement, which captures its work into a new Graph. [concurrent]"""
    def begin_capture(self) -> Graph:
        """Like entering `capture()`. The graph's `end_capture()` ends it, and its `close()`
        abandons it. [concurrent]"""
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, memo: object, /) -> Self: ...

@final
class Capture:
    """What `Stream.capture()` returns. This thread's PyTorch and CuPy operations are captured too.
    Other threads may launch into it by naming its stream."""
    def __enter__(self) -> Graph:
        """Begins the capture, and gives its Graph. [concurrent]"""
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None:
        """Ends the capture or, after an exception, closes the Graph. [exclusive]"""

@final
class Event(_Object):
    """A point in a stream's work."""
    def __new__(cls, device: int | None = None) -> Self:
        """It has no timing, and serves the streams of one device. [concurrent]"""
    @property
    def handle(self) -> int:
        """The CUevent."""
    def record(self, stream: _StreamLike | None = None) -> None:
        """Marks the work now on a stream. [concurrent]"""
    def query(self) -> bool:
        """Whether the marked work has finished. [concurrent]"""
    def synchronize(self) -> None:
        """Waits for the marked work. [concurrent]"""

@final
class Buffer(_Object):
    """Device or pinned memory. If you use it on two streams, make one wait for the other."""
    def __new__(
        cls, count: int, dtype: _DType = None, *, device: int | None = None, pinned: bool = False
    ) -> Self:
        """It is not cleared. With no dtype, it is `count` bytes that any pointer takes.
        [concurrent]"""
    @staticmethod
    def adopt(array: object, dtype: _DType = None) -> Buffer:
        """Wraps and keeps another library's array. A dtype reinterprets its bytes. [concurrent]"""
    @staticmethod
    def from_address(
        address: int,
        count: int,
        dtype: _DType = None,
        *,
        device: int | None = None,
        pinned: bool = False,
        read_only: bool = False,
        owner: object = None,
    ) -> Buffer:
        """Wraps memory, and keeps `owner` for as long as that is used. [concurrent]"""
    @property
    def address(self) -> int:
        """Of its first element."""
    @property
    def nbytes(self) -> int:
        """Its size in bytes."""
    @property
    def dtype(self) -> str | None:
        """The name of its element type, or None for raw memory."""
    @property
    def device(self) -> int:
        """Its device's number."""
    @property
    def pinned(self) -> bool:
        """Whether the host and every device can reach it."""
    @property
    def read_only(self) -> bool:
        """Whether only const pointers take it."""
    def __len__(self) -> int:
        """The number of elements. [anywhere]"""
    def __getitem__(self, part: slice, /) -> Buffer:
        """A part, which shares and keeps the memory. [anywhere]"""
    def __buffer__(self, flags: int, /) -> memoryview:
        """For `memoryview()` and NumPy. Pinned buffers only. [anywhere]"""
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Exports the memory. The importer's stream waits for cupact's work on it, and the memory
        is not reused before the importer's work has finished. [concurrent]"""
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Exports device memory, as `__dlpack__()` does."""

@final
class Graph(_Object):
    """Work to replay. It owns all that its nodes use."""
    def __new__(cls, device: int | None = None) -> Self:
        """A new one is empty. [concurrent]"""
    @property
    def device(self) -> int:
        """Its device's number."""
    def end_capture(self) -> None:
        """Ends what `Stream.begin_capture()` began, from any thread. [exclusive]"""
    def nodes(self) -> list[int]:
        """The nodes that cupact added or captured, oldest first. [exclusive]"""
    def add(self, work: _Work, /, *args: object, after: int | Iterable[int] = ()) -> int:
        """Returns a new node that does `work(*args)` after the nodes `after`. [exclusive]"""
    def edit(self, node: int, work: _Work, /, *args: object) -> None:
        """Gives a node other work of the same kind. [exclusive]"""
    def remove(self, node: int, /) -> None:
        """Removes a node and its dependencies. [exclusive]"""
    def connect(self, first: int, second: int, /) -> None:
        """Makes the second node run after the first. [exclusive]"""
    def disconnect(self, first: int, second: int, /) -> None:
        """Undoes `connect()`. [exclusive]"""
    def clone(self) -> Graph:
        """An independent copy, with the same nodes. [exclusive]"""
    def instantiate(self) -> Executable:
        """An Executable, which is independent of the graph from then on. [exclusive]"""

@final
class Executable(_Object):
    """A graph that is ready to launch. Changes affect only later launches."""
    def launch(self, stream: _StreamLike | None = None) -> None:
        """Replays the work. It cannot be captured. [exclusive]"""
    def update(self, graph: Graph, /) -> None:
        """Takes the work and the nodes of a graph of the same shape. [exclusive]"""
    def edit(self, node: int, work: _Work, /, *args: object) -> None:
        """Like `Graph.edit()`. A child node needs `update()`. [exclusive]"""
    def edit_many(self, edits: Iterable[Sequence[object]], /) -> None:
        """Each edit is `(node, work, *args)`. All are made, or none. [exclusive]"""
    def set_arguments(self, nodes: Iterable[int], arguments: Iterable[Sequence[object]], /) -> None:
        """Gives each kernel node its new arguments. All are set, or none. [exclusive]"""

@final
class Notice(structseq[Any], tuple[str, str, int, int]):
    """What a listener is told."""

    __match_args__: Final = ("kind", "message", "device", "nbytes")
    @property
    def kind(self) -> Literal["error", "warning", "over_budget"]:
        """The first two come from the log, the last from a device."""
    @property
    def message(self) -> str:
        """What happened, in words."""
    @property
    def device(self) -> int:
        """The device that is over budget."""
    @property
    def nbytes(self) -> int:
        """How far it is over budget."""

@final
class Listener:
    """Dropping it does not remove the listener. The end of a `with` statement does."""
    def remove(self) -> None:
        """No run starts after this. Outside callbacks and finalizers, it also waits for a current
        run. [anywhere]"""
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

@final
class _Passed:
    """A value, with how it is to be passed."""

class _CompletionBase:
    _exception: BaseException | None
    @property
    def _finished(self) -> bool: ...
    def _finish(self, error: Error | None, /) -> None: ...
    def _wait(self, seconds: float, /) -> None: ...
    def _mark_watched(self) -> None: ...

def borrowed(array: object, /) -> _Passed:
    """Passes an array without keeping it. You keep it until its last use has ended. [anywhere]"""

def strided(array: object, /) -> _Passed:
    """Passes an array that is not row-major, to a kernel that knows its layout. [anywhere]"""

def keeping(value: object, /, *arrays: object) -> _Passed:
    """Passes a value, such as a struct, that points to arrays. They are kept and ordered as if they
    were arguments. [anywhere]"""

def copy(to: object, source: object, stream: _StreamLike | None = None) -> None:
    """Copies an array to one of equal size, element type and layout. With ordinary host memory on
    either side, it waits for the copy. [concurrent]"""

def fill(to: object, value: complex | bytes, stream: _StreamLike | None = None) -> None:
    """Fills with a number of the array's type, or with a pattern of 1, 2, 4, 8 or 16 bytes.
    [concurrent]"""

def listen_to_log(listener: Callable[[Notice], object]) -> Listener:
    """Calls `listener(notice)` on cupact's callback thread for each entry of the driver's log. It
    needs driver 12.9. [concurrent]"""

def listen_to_device(listener: Callable[[Notice], object], device: int | None = None) -> Listener:
    """Calls `listener(notice)` on cupact's callback thread when the device goes over its memory
    budget. [concurrent]"""

def driver_version() -> int:
    """Such as 12040 for CUDA 12.4. [concurrent]"""

def device_count() -> int:
    """The number of devices. [concurrent]"""

def current_device() -> int:
    """What a `device` of None means: that of this thread's current context, else 0. [concurrent]"""

def synchronize(device: int | None = None) -> None:
    """Waits for all work on a device, then unloads dropped code. [concurrent]"""

def drain() -> None:
    """Returns once all cleanup that was due is done. It does not wait for the GPU. It is refused in
    finalizers, and in callbacks while finalizers run on the main thread. [concurrent]"""

def release_finished() -> None:
    """Releases what finished work has kept, as cupact's own waits do. Call it after a wait through
    another library, such as before you donate a JAX array. [concurrent]"""

def trim() -> None:
    """Synchronizes each device in use, frees all that was dropped, and empties the pools.
    [concurrent]"""

def finalize_on_main_thread(enabled: bool = True) -> None:
    """Moves finalizers to the main thread, or back to cupact's cleanup thread. [anywhere]"""
