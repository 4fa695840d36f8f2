"""Libraries, launchers, streams and buffers as Python objects."""

import gc
import weakref

import cupact
import numpy as np
import pytest
from support import PTX, Held, driver_output, eventually, read, words

MAKERS = {
    "Library of": lambda k: cupact.Library(PTX),
    "Kernel store(int* out, int value)": lambda k: k.library.kernel("store", "int* out, int value"),
    "Stream 0x": lambda k: cupact.Stream(),
    "Event at": lambda k: cupact.Event(),
    "Buffer of 3 float32 on device 0": lambda k: cupact.Buffer(3, np.float32),
    "Graph at": lambda k: cupact.Graph(),
    "Executable at": lambda k: cupact.Graph().instantiate(),
}


@pytest.mark.parametrize("text", MAKERS)
def test_with_weak_references_and_repr(k, text):
    with MAKERS[text](k) as made:
        assert repr(made).startswith(f"<cupact.{text}")
        assert not made.closed
    made.close()
    assert made.closed
    assert repr(made).endswith(", closed>")
    reference = weakref.ref(made)
    del made
    assert reference() is None


@pytest.mark.parametrize("source", [PTX, str(PTX), PTX.read_text(), PTX.read_bytes()], ids=type)
def test_library_sources(source):
    assert "saxpy" in cupact.Library(source).kernel_names


def test_lookups(k):
    with pytest.raises(FileNotFoundError, match=r"missing\.ptx"):
        cupact.Library("missing.ptx")
    with pytest.raises(cupact.NotFoundError, match="saxpy"):
        k.library.kernel("saxpi")
    assert read(k.library.variable("suite_global", "int32")) == [42]
    assert k.store.parameters == (("int* out", 0, 8), ("int value", 8, 4))


def test_configuration(k, stream):
    out = words(11)
    k.report_geometry[(2, 3), [4, np.int64(1), 2], stream, 64](out)
    stream.synchronize()
    assert memoryview(out).tolist() == [2, 3, 1, 4, 1, 2, 1, 1, 1, 64, 0]
    k.report_geometry.configure(4, 1, stream, cluster=2)(out)
    stream.synchronize()
    assert memoryview(out).tolist()[6:9] == [2, 1, 1]
    k.report_geometry.configure(1, 1, stream, cooperative=True)(out)
    stream.synchronize()
    assert memoryview(out)[10] == 1


@pytest.mark.parametrize(
    ("key", "error", "text"),
    [
        (1, TypeError, r"kernel\[grid, block\]"),
        ((1.5, 1), TypeError, "grid must be an int"),
        (((1, -1), 1), ValueError, "grid must be from 0"),
        ((1, (1, 0)), ValueError, "block must be from 1"),
        ((1, 2**32 + 1), ValueError, "block must be from 1"),
        (((1, 1, 1, 1), 1), ValueError, "1 to 3 dimensions"),
        ((1, 1, 1024), TypeError, "expected a stream"),
        ((1, 1, None, -1), ValueError, "shared_bytes"),
    ],
)
def test_a_bad_configuration(k, key, error, text):
    with pytest.raises(error, match=text):
        k.nothing[key]


def test_use_after_close(k):
    buffer = words()
    buffer.close()
    for use in (
        lambda: k.store[1, 1](buffer, 1),
        lambda: k.store[1, 1](cupact.borrowed(buffer), 1),
        lambda: buffer.address,
        lambda: buffer[:],
        lambda: memoryview(buffer),
        buffer.__dlpack__,
    ):
        with pytest.raises(cupact.ClosedError):
            use()


class Foreign:
    def __init__(self, stream):
        self.__cuda_stream__ = stream.__cuda_stream__


def test_the_stream_protocol(k, stream):
    assert stream.__cuda_stream__() == (0, stream.handle)
    assert cupact.Stream.adopt(Foreign(stream)).handle == stream.handle
    out, event = words(), cupact.Event()
    with Held(stream):
        k.store[1, 1, Foreign(stream)](out, 1)
        event.record(Foreign(stream))
        assert (event.query(), stream.query(), memoryview(out)[0]) == (False, False, 0)
    event.synchronize()
    assert memoryview(out)[0] == 1


def test_cycles_are_collected(k, stream):
    holder = Foreign(stream)
    holder.launcher = k.nothing[1, 1, holder]
    holder.passed = cupact.borrowed(holder)
    reference = weakref.ref(holder)
    del holder
    gc.collect()
    assert reference() is None


def test_a_kernel_from_a_handle_keeps_its_owner(k, stream):
    library = driver_output("cuLibraryLoadData", PTX.read_bytes(), None, None, 0, None, None, 0)
    handle = driver_output("cuLibraryGetKernel", library, b"store")
    out, owner = words(), weakref.ref(library)
    with cupact.Kernel.from_handle(handle.value, "int*, int", owner=library) as kernel:
        del library
        kernel[1, 1, stream](out, 3)
        cupact.trim()
        assert (memoryview(out)[0], owner() is not None) == (3, True)
    cupact.trim()
    assert eventually(lambda: owner() is None)
    with pytest.raises(TypeError, match="from_handle"):
        cupact.Kernel.adopt(handle.value)


def test_fill_and_parts():
    buffer = cupact.Buffer(4, "Int16")
    cupact.fill(buffer, -2)
    cupact.fill(buffer[1:-1], b"\x01")
    assert read(buffer, "h") == [-2, 257, 257, -2]
    with pytest.raises(ValueError, match="range of int16"):
        cupact.fill(buffer, 2**15)
    with pytest.raises(ValueError, match="read-only"):
        cupact.copy(bytes(8), buffer)
    with pytest.raises(TypeError, match="source of a copy must be an array, not list"):
        cupact.copy(buffer, [1, 2, 3, 4])
    with pytest.raises(ValueError, match="not an element type"):
        cupact.Buffer(4, float)
    with pytest.raises(ValueError, match="whole number"):
        cupact.Buffer.adopt(buffer[:3], "int32")


def test_host_memory_is_free_again_when_a_copy_returns():
    data = bytearray(4)
    cupact.copy(cupact.Buffer(4), data)
    data.append(1)
    assert len(data) == 5


@pytest.mark.parametrize("lend", [np.from_dlpack, np.asarray])
def test_an_export_outlives_close(lend):
    memory = words(3)
    owner = weakref.ref(memory)
    buffer = cupact.Buffer.from_address(memory.address, 3, "int32", pinned=True, owner=memory)
    array = lend(buffer)
    memoryview(memory)[2] = 7
    buffer.close()
    del memory
    cupact.drain()
    assert (owner() is not None, array.dtype, array.tolist()) == (True, np.int32, [0, 0, 7])
    del array
    assert eventually(lambda: owner() is None)


def test_an_export_is_ordered_after_the_legacy_stream(k, stream):
    buffer = cupact.Buffer(1, "int32")
    with Held(None):
        buffer.__dlpack__(stream=-1)
        assert stream.query()
        buffer.__dlpack__(stream=stream.handle)
        done = stream.on_completion()
        with pytest.raises(TimeoutError):
            done.result(0.05)
    done.result()
