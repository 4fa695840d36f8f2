"""Each call with bad arguments, and with unusual ones that are right."""

import cupact
import pytest
import world

# A call, then the exception and words of its message.
MISTAKES = r"""
    Library() -> TypeError source
    Library(3) -> TypeError PathLike
    Library(b"") -> ValueError empty
    Library("/") -> ValueError Is a directory
    Library(PTX / "inside") -> ValueError Not a directory
    Library("\ud800\n") -> UnicodeEncodeError surrogates
    Library(memoryview(bytes(8))[::2]) -> BufferError contiguous
    k.library.kernel(3) -> TypeError str
    k.library.kernel("add", "int*\x01") -> ValueError not plain ASCII
    k.library.kernel("add", "int*, complex<float*>") -> ValueError '>'
    k.library.kernel("add", "using P = float*; int*, complex<P>") -> ValueError float or double
    k.library.kernel("add", "int*, long long long") -> ValueError no type
    k.library.kernel("add", "int*, unsigned __int128") -> ValueError no type
    k.library.kernel("add", "int*, int a " + "b" * 99) -> ValueError found 'bbb
    k.library.kernel("add", "void add(int*, int a b)") -> ValueError ',' or ')'
    Library(NO_KERNELS).kernel("add") -> NotFoundError library's 0
    k.library.variable("suite_global", "colour") -> ValueError not an element type
    k.library.variable("suite_global", "int64") -> ValueError whole number
    k.library.variable("missing") -> NotFoundError 'missing'
    Kernel.adopt() -> TypeError kernel
    Kernel.adopt(named("cuda.core.Stream", handle=1)) -> TypeError Kernel.from_handle
    Kernel.adopt(named("cupy._core.raw.RawKernel")) -> AttributeError kernel
    Kernel.adopt(named("cupy.cuda.function.Function")) -> AttributeError ptr
    Kernel.adopt(named("cupy.cuda.function.Function", ptr=-1)) -> ValueError not -1
    Kernel.adopt(cupy_function, "int*") -> ValueError the kernel has 2
    Kernel.from_handle("add") -> TypeError must be an int, not str
    Kernel.from_handle(0, owner=owner) -> ValueError NULL
    k.add[1, 1, None, 0, 0] -> TypeError write kernel[grid, block]
    k.add[(), 1] -> ValueError 1 to 3 dimensions
    k.add[named("Size", __index__=lambda self: 1 // 0), 1] -> ZeroDivisionError zero
    k.add[1, 1, "default"] -> TypeError expected a stream, not str
    k.add.configure(1) -> TypeError block
    k.add.configure(1, 1, cluster=0) -> ValueError the cluster
    k.add[2**31, 1](word, 1) -> ValueError a grid of
    k.add[(1, 1, 2**16), 1](word, 1) -> ValueError a grid of
    k.add[1, (1, 1, 65)](word, 1) -> ValueError z at most 64
    k.hold[1, 1]() -> TypeError expected 1 argument,
    add(word, floats) -> TypeError got an array of float32
    add(word, Buffer(4)) -> TypeError got an array
    add(np.int32(0), 1) -> TypeError int32 value
    k.echo_padded[1, 1](floats, 1, [1], 1) -> TypeError bytes of a struct
    k.echo_vectors[1, 1](floats, [1, 2, 3], 0, [0, 0], [0, 0, 0]) -> TypeError 4 numbers
    add(borrowed(closed(Buffer(4))), 1) -> ClosedError buffer is closed
    Stream("0") -> TypeError a device must be an int
    Stream(99) -> ValueError no device 99
    Stream.adopt() -> TypeError stream
    Stream.adopt(-1) -> ValueError not -1
    Stream.adopt(2**64) -> ValueError an address or handle
    Stream.adopt(2.5) -> TypeError expected a stream
    Stream.adopt(0, device=99) -> ValueError no device 99
    Stream.adopt(named("S", cuda_stream=0, device_index=None)) -> TypeError NoneType
    Stream.adopt(named("S", launch_host_func=0)) -> AttributeError ptr
    Stream.adopt(named("S", __cuda_stream__=lambda self: (1, 0))) -> ValueError version 1
    Stream.adopt(named("S", __cuda_stream__=lambda self: 0)) -> TypeError (0, handle)
    Stream.adopt(named("S", __cuda_stream__=lambda self: 1 // 0)) -> ZeroDivisionError zero
    closed(stream).handle -> ClosedError Stream is closed
    stream.wait(0) -> TypeError use cupact.Stream.adopt()
    stream.host_function() -> TypeError needs a function
    stream.on_completion(print, 1) -> TypeError at most 1
    stream.capture().__exit__() -> TypeError 3 arguments
    stream.capture().__exit__(None, None, None) -> ValueError not been entered
    Stream.adopt(2).capture().__enter__() -> CaptureError default stream
    Event(-1) -> ValueError a device
    Event(99) -> ValueError no device 99
    closed(event).handle -> ClosedError Event is closed
    event.record(1, 2) -> TypeError at most 1
    event.record(owner) -> TypeError expected a stream
    capture(stream, lambda: (event.record(), event.synchronize())) -> CaptureError in a capture
    Buffer(-1) -> ValueError the count
    Buffer(1, named("Type", __str__=lambda self: 1 // 0)) -> ZeroDivisionError zero
    Buffer.adopt() -> TypeError array
    Buffer.adopt(word, float) -> ValueError not an element type
    Buffer.adopt(host) -> ValueError ordinary host memory
    Buffer.adopt(3) -> TypeError must be an array, not int
    Buffer.adopt(closed(word)) -> ClosedError closed
    Buffer.from_address(None, 1) -> TypeError must be an int
    Buffer.from_address(word.address, 1.5) -> TypeError the count
    word[0] -> TypeError takes a slice
    word["a":] -> TypeError slice indices
    floats[::2] -> ValueError gaps
    Buffer.adopt(cupy_view)[1:] -> ValueError gaps
    Buffer.adopt(cupy_view).__dlpack__() -> BufferError gaps
    word.__dlpack__(1) -> TypeError positional
    word.__dlpack__(stream="1") -> TypeError str
    word.__dlpack__(max_version=1) -> TypeError 2-item
    word.__dlpack__(dl_device=1) -> TypeError 2-item
    word.__dlpack__(copy=True) -> BufferError as a copy
    floats.__dlpack__(dl_device=(1, 0)) -> BufferError only where it is
    floats.__dlpack__(dl_device=(2, 1)) -> BufferError only where it is
    Buffer.from_address(8, 1, read_only=True).__dlpack__() -> BufferError DLPack 1.0
    memoryview(floats) -> BufferError device memory
    io.BytesIO().readinto(Buffer.from_address(8, 1, pinned=True, read_only=True)) -> TypeError write
    copy(word) -> TypeError source
    copy(1, word) -> TypeError the target of a copy
    copy(word, 1) -> TypeError the source of a copy
    copy(word, word, 1) -> TypeError expected a stream
    fill(word) -> TypeError value
    fill(1, 1) -> TypeError the target of a fill
    fill(word, 1.5) -> TypeError no number of type int32
    fill(floats, "1") -> TypeError str
    fill(word, -(2**31) - 1) -> RangeError range of int32
    fill(Buffer(1), -1) -> RangeError range of uint8
    fill(Buffer(1, "bool"), 2) -> RangeError range of bool
    fill(Buffer(1, "uint16"), 2**16) -> RangeError range of uint16
    fill(Buffer(1, "float16"), 1e9) -> OverflowError range of float16
    fill(Buffer(1, "int64"), 2**63) -> ValueError range of int64
    fill(Buffer(8)[1:5], b"ab") -> ValueError multiples of 2
    Graph("0") -> TypeError a device
    Graph(99) -> ValueError no device 99
    graph.end_capture() -> CaptureError not being captured
    graph.add() -> TypeError write graph.add
    graph.add(print, after=(), before=()) -> TypeError write graph.add
    graph.add(print, after=1.5) -> TypeError not iterable
    graph.add(print, after=["1", first]) -> TypeError a node must be an int
    graph.add(fill, word) -> TypeError takes 2 arguments
    graph.edit(first) -> TypeError an edit is
    graph.edit("first", None, word, 1) -> TypeError a node
    graph.edit(0, None, word, 1) -> NotFoundError node 0
    graph.edit(first, k.add.configure(1, 1, cluster=1), word, 1) -> ValueError cannot change
    graph.edit(first, k.add.configure(1, 1, priority=-1), word, 1) -> ValueError cannot change
    graph.edit(first, k.add.configure(1, 1, dependent=True), word, 1) -> ValueError cannot change
    graph.remove(None) -> TypeError a node
    graph.connect(first) -> TypeError 2 arguments
    graph.connect(0, second) -> NotFoundError node 0
    graph.connect(first, 0) -> NotFoundError node 0
    graph.disconnect(first, second) -> Error must be connected
    closed(graph).nodes() -> ClosedError closed
    executable.launch(1, 2) -> TypeError at most 1
    executable.launch(Stream(1)) -> ValueError the stream on device 1
    executable.update(executable) -> TypeError expected a Graph
    executable.edit(first) -> TypeError an edit is
    executable.edit_many([1]) -> TypeError not iterable
    executable.set_arguments([first]) -> TypeError 2 arguments
    executable.set_arguments(first, []) -> TypeError not iterable
    Graph().instantiate().edit(first, None) -> NotFoundError no node of cupact's
    listen_to_log() -> TypeError listener
    listen_to_device(print, "0") -> TypeError a device
    listen_to_device(print, 99) -> ValueError no device 99
    synchronize(0.5) -> TypeError a device
    finalize_on_main_thread(1, 2) -> TypeError at most 1
"""


@pytest.mark.parametrize("row", world.rows(MISTAKES))
def test_a_mistake_is_refused_with_its_cause(cupy_stand_in, row):
    if "Stream(1)" in row and cupact.device_count() < 2:
        pytest.skip("needs two devices")
    world.check_refusal(row, world.make_objects())


FACTS = """
    (current_device(), stream.device, graph.device) == (0, 0, 0)
    k.add.name == "add" and add.kernel is k.add
    repr(k.library.kernel("add")) == "<cupact.Kernel add(8 bytes, 4 bytes)>"
    repr(k.add[(1, 2), 3]) == "<cupact.Launcher add[(1, 2, 1), (3, 1, 1), None, 0]>"
    repr(stream) in repr(add) and repr(stream) in repr(stream.capture())
    repr(borrowed(word)) == "<borrowed cupact.Buffer>"
    repr(strided(strided(word))) == "<strided cupact.Buffer>"
    repr(strided(borrowed(word))) == "<borrowed strided cupact.Buffer>"
    repr(Buffer(3, device=None, pinned=True)) == "<cupact.Buffer of 3 bytes, pinned>"
    (word.pinned, floats.pinned, word.read_only, Buffer(1).dtype) == (True, False, False, None)
    Buffer(1, "torch.float8_e4m3fn").dtype == "float8_e4m3"
    Buffer.from_address(word.address, 1, device=0, read_only=True, owner=None).read_only
    Buffer.adopt(named("Empty", __cuda_array_interface__=EMPTY)).nbytes == 0
    word.__dlpack__(dl_device=(1, 0)) and floats.__dlpack__(dl_device=(2, 0), stream=-1)
    (fill(word, 7), stream.wait(Stream.adopt(0)), copy(host, word, stream), host[0])[-1] == 7
    io.BytesIO(b"abcd").readinto(word) == 4 and bytes(word) == b"abcd"
    executable.edit_many([]) is None
    Kernel.adopt(core_kernel).name == Kernel.adopt(raw_kernel).name == "add"
    Kernel.adopt(cupy_function, "int* out, int").parameters[0] == ("int* out", 0, 8)
"""
EMPTY = {"data": (0, False), "shape": (0,), "typestr": "<i4"}


@pytest.mark.parametrize("text", world.rows(FACTS))
def test_an_unusual_call_gives_the_right_answer(cupy_stand_in, text):
    assert world.as_function(text, world.make_objects() | {"EMPTY": EMPTY})()
