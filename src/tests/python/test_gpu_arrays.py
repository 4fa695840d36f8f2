"""PyTorch's and CuPy's real arrays, allocators, streams and captures."""

import contextlib
import threading

import cupact
import pytest
from libraries import LARGE, filled
from support import PTX, SIGNATURES, Held, eventually, words


def test_saxpy(k, lib):
    y, x = filled(lib, 1000, 1, "float32"), filled(lib, 1000, 3, "float32")
    k.saxpy[4, 256](y, x, 2.0, 1000)
    assert y.tolist() == [7] * 1000


def test_checks(k, lib):
    ints = filled(lib, 16, 0)
    with pytest.raises(TypeError, match=r"float\* y.*int32"):
        k.saxpy[1, 1](ints, None, 0, 0)
    with pytest.raises(ValueError, match=r"int\* out.*cupact\.strided"):
        k.store[1, 1](ints[::2], 1)
    k.store[1, 1](cupact.strided(ints[2::2]), 2)
    k.store[1, 1](cupact.strided(ints.reshape(4, 4).T), 1)
    k.store[1, 1](cupact.borrowed(ints[3:]), 3)
    assert ints[:5].tolist() == [1, 0, 2, 3, 0]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "float16", "float64", "complex64"])
def test_element_types(lib, dtype):
    array = lib.empty(3, dtype)
    buffer = cupact.Buffer.adopt(array)
    assert (buffer.dtype, len(buffer), buffer.address) == (dtype, 3, lib.address(array))


def test_buffers_export_dlpack(k, lib):
    buffer = cupact.Buffer(2, "int32")
    cupact.fill(buffer, 6)
    with lib.using(lib.Stream()):
        array = lib.module.from_dlpack(buffer)
        assert lib.address(array) == buffer.address
        buffer.close()
        cupact.drain()
        assert array.tolist() == [6, 6]


@pytest.mark.parametrize("named", [False, True])
def test_a_launch_is_ordered_with_the_librarys_stream(k, lib, stream, named):
    array, out, theirs = filled(lib, 1, 0), words(), lib.Stream()
    with Held(theirs), lib.using(theirs):
        k.store[1, 1, theirs](array, 9)
        k.copy_word[1, 1, stream if named else None](out, array)
    (stream if named else theirs).synchronize()
    assert memoryview(out)[0] == 9


@pytest.mark.parametrize("kept", [False, True], ids=["control", "kept"])
def test_memory_in_use_on_another_stream_is_not_handed_out(k, lib, stream, kept):
    before = lib.used()
    array = lib.empty(LARGE)
    address = lib.address(array)
    with Held(stream):
        k.store[1, 1, stream](array if kept else cupact.borrowed(array), 5)
        del array
        again = lib.empty(LARGE)
    assert (lib.address(again) != address) == kept
    del again
    assert eventually(lambda: lib.used() < before + LARGE)


@pytest.mark.parametrize("ours", [True, False], ids=["our_capture", "their_capture"])
@pytest.mark.parametrize("kept", [False, True], ids=["control", "kept"])
def test_a_graph_keeps_a_dropped_array_and_its_kernel(lib, stream, ours, kept):
    out = filled(lib, 1, 0)
    before = lib.used()
    arrays = [filled(lib, LARGE, 40)]
    library = cupact.Library(PTX)
    add, copy_word = (library.kernel(name, SIGNATURES[name]) for name in ("add", "copy_word"))

    def work():
        array = arrays[0] if kept else cupact.borrowed(arrays[0])
        add[1, 1](array, 2)
        copy_word[1, 1](out, array)

    if ours:
        with stream.capture() as graph:
            work()
        replay = graph.instantiate().launch
        del graph
    else:
        replay = lib.capture(lib.Stream(), work)
    arrays.clear()
    for made in (library, add, copy_word):
        made.close()
    cupact.trim()
    canary = filled(lib, LARGE, 0)
    assert out.tolist() == [0]
    replay()
    cupact.synchronize()
    assert (out.tolist(), canary[:1].tolist()) == (([42], [0]) if kept else ([2], [2]))
    del replay, canary
    assert eventually(lambda: lib.used() < before + LARGE)


def test_small_views_of_dropped_gigabytes_take_bounded_memory(k, lib, stream):
    def launch():
        for _ in range(20):
            k.store[1, 1, stream](lib.empty(1 << 28)[:10], 1)

    thread = threading.Thread(target=launch)
    with Held(stream):
        thread.start()
        thread.join(0.5)
    thread.join()
    assert 1 << 30 <= lib.reserved() <= 4 << 30


@pytest.mark.parametrize("named", [False, True])
def test_a_thousand_launches_each_drop_a_gigabyte(k, lib, stream, named):
    count, launches = 1 << 28, filled(lib, 1, 0)
    target = stream if named else None
    for _ in range(1000):
        array = lib.empty(count, "float32")
        k.saxpy[count // 256, 256, target](array, array, 0.0, count)
        k.add[1, 1, target](launches, 1)
        del array
    cupact.synchronize()
    assert launches.tolist() == [1000]
    assert lib.reserved() <= 8 << 30


@pytest.mark.parametrize("ours", [True, False], ids=["our_capture", "their_capture"])
def test_eight_threads_launch_while_one_captures(k, lib, ours):
    totals = [filled(lib, 1, 0) for _ in range(8)]
    streams = [lib.Stream() for _ in range(8)]
    counts, finished, start = [0] * 8, threading.Event(), threading.Barrier(8)

    def add(index):
        k.add[1, 1](totals[index], 1)

    def capture():
        if not ours:
            return lib.capture(streams[0], lambda: add(0))
        with cupact.Stream.adopt(streams[0]).capture() as graph:
            add(0)
        return lambda: graph.instantiate().launch(streams[0])

    def launch(index):
        with lib.using(streams[index]):
            start.wait()
            while not finished.is_set() or counts[index] < 100:
                add(index)
                counts[index] += 1
                if ours:  # Another library's global capture forbids allocation.
                    k.store[1, 1](lib.empty(1), 0)

    threads = [threading.Thread(target=launch, args=(index,)) for index in range(1, 8)]
    for thread in threads:
        thread.start()
    with contextlib.ExitStack() as stack:
        for thread in threads:
            stack.callback(thread.join)
        stack.callback(finished.set)
        start.wait()
        for _ in range(10):
            replay = capture()
            with lib.using(streams[0]):
                replay()
            counts[0] += 1
    cupact.synchronize()
    assert [total.tolist()[0] for total in totals] == counts
