"""Work follows the real frameworks' streams and captures, and they follow cupact's (LAUNCH-10)."""

import ctypes
import functools
import threading
import time

import cupact
import pytest
from libraries import LARGE, filled
from support import Held, output_of, read, words


def adding_executable(k, target):
    graph = cupact.Graph()
    graph.add(k.add[1, 1], target, 1)
    return graph.instantiate()


# Each adds 1 to a word of 0, with nothing that belongs to a framework.
WORK = {
    "buffer": lambda k, word: lambda: k.add[1, 1](word, 1),
    "address": lambda k, word: lambda: k.add[1, 1](word.address, 1),
    "pointer": lambda k, word: lambda: k.add[1, 1](ctypes.c_void_p(word.address), 1),
    "fill": lambda k, word: lambda: cupact.fill(word, 1),
    "copy": lambda k, word: functools.partial(cupact.copy, word, ones()),
    "executable": lambda k, word: adding_executable(k, word).launch,
}


def ones():
    word = words()
    memoryview(word)[0] = 1
    return word


@pytest.mark.parametrize("name", WORK)
def test_work_goes_to_the_frameworks_current_stream(k, lib, name):
    word, theirs = words(), lib.Stream()
    work = WORK[name](k, word)
    with Held(theirs), lib.using(theirs):
        k.store[1, 1, theirs](word, 0)
        work()
        time.sleep(0.01)  # It only gives work on a wrong stream its chance to come first.
    theirs.synchronize()
    assert memoryview(word)[0] == 1


def test_an_event_marks_the_frameworks_current_stream(lib):
    event, theirs = cupact.Event(), lib.Stream()
    with Held(theirs), lib.using(theirs):
        event.record()
        assert not event.query()
    event.synchronize()


@pytest.mark.parametrize("name", [name for name in WORK if name != "executable"])
def test_work_joins_the_frameworks_capture(k, lib, name):
    word = words()
    replay = lib.capture(lib.Stream(), WORK[name](k, word))
    cupact.synchronize()
    for _ in range(3):
        assert memoryview(word)[0] == 0
        replay()
        cupact.synchronize()
        assert memoryview(word)[0] == 1
        memoryview(word)[0] = 0


def test_work_that_cannot_join_the_frameworks_capture_is_refused(k, lib, stream):
    word = words()
    bound, executable = k.add[1, 1, stream], adding_executable(k, word)
    refused = [
        lambda: bound(word, 1),
        lambda: cupact.fill(word, 1, stream),
        executable.launch,
        lambda: executable.launch(stream),
    ]

    def work():
        for call in refused:
            with pytest.raises(cupact.CaptureError):
                call()
        k.add[1, 1](word, 10)

    lib.capture(lib.Stream(), work)()
    cupact.synchronize()
    assert memoryview(word)[0] == 10


def test_a_stream_that_was_forked_from_the_frameworks_capture_takes_work(k, lib, stream):
    word, theirs = words(), lib.Stream()

    def work():
        stream.wait(theirs)
        k.add[1, 1, stream](word, 1)
        cupact.Stream.adopt(theirs).wait(stream)

    replay = lib.capture(theirs, work)
    replay()
    replay()
    cupact.synchronize()
    assert memoryview(word)[0] == 2


@pytest.mark.parametrize("on_default", [False, True])
@pytest.mark.parametrize("how", ["set_arguments", "node", "adopted"])
def test_a_named_stream_waits_for_the_frameworks(k, lib, stream, how, on_default):
    x, out = filled(lib, 1, 1), words()
    theirs = lib.current_stream() if on_default else lib.Stream()
    graph, adopted = cupact.Graph(), cupact.Buffer.adopt(x)
    node = graph.add(k.copy_word[1, 1], out, x if how == "node" else out)
    executable = graph.instantiate()
    executable.launch(stream)
    cupact.synchronize()
    with Held(theirs), lib.using(theirs):
        x[:] = 9
        if how == "set_arguments":
            executable.set_arguments([node], [(out, x)])
        k.copy_word[1, 1, stream](out, adopted) if how == "adopted" else executable.launch(stream)
    stream.synchronize()
    assert memoryview(out)[0] == 9


def test_the_frameworks_operations_join_our_capture(k, lib, stream):
    x, out = filled(lib, 1, 1), words()
    assert (x * 2).tolist() == [2]
    before = lib.current_stream()
    with stream.capture() as graph:
        k.copy_word[1, 1](out, x * 2)
    assert lib.current_stream() == before
    x[:] = 10
    graph.instantiate().launch(stream)
    stream.synchronize()
    assert memoryview(out)[0] == 20


@pytest.mark.parametrize("of_theirs", [False, True])
def test_temporaries_in_our_capture_belong_to_the_graph(k, lib, stream, of_theirs):
    x, out, theirs = filled(lib, LARGE, 1), words(), lib.Stream()
    with lib.using(theirs):
        assert (x * 2 + 1)[:1].tolist() == [3]
        with (cupact.Stream.adopt(theirs) if of_theirs else stream).capture() as graph:
            k.copy_word[1, 1](out, x * 2 + 1)
        executable = graph.instantiate()
        del graph
        lib.empty_pool()
        others = [filled(lib, LARGE, 7) for _ in range(4)]
        executable.launch()
        cupact.synchronize()
    assert [memoryview(out)[0], *(int(other[0]) for other in others)] == [3, 7, 7, 7, 7]
    del others, executable
    cupact.trim()
    lib.empty_pool()
    assert lib.reserved() < 2 * 4 * LARGE


def test_an_abandoned_capture_gives_the_framework_its_stream_back(k, lib, stream):
    x, before = filled(lib, 1, 1), lib.current_stream()
    assert (x * 2).tolist() == [2]
    with pytest.raises(KeyError), stream.capture():
        x *= 2
        raise KeyError
    assert (lib.current_stream(), (x * 2).tolist()) == (before, [2])


def test_a_current_stream_belongs_to_its_thread(k, lib):
    word, theirs = words(), lib.Stream()
    thread = threading.Thread(target=k.store[1, 1], args=(word, 1))
    with Held(theirs), lib.using(theirs):
        thread.start()
        thread.join()
        cupact.Stream.adopt(0).synchronize()
        assert memoryview(word)[0] == 1


@pytest.mark.parametrize("count", [1, 1 << 28])
@pytest.mark.parametrize("where", ["default", "side", "imported_earlier"])
@pytest.mark.parametrize("how", ["from_dlpack", "asarray"])
def test_exported_memory_outlasts_the_importers_work(k, lib, how, where, count):
    """LAUNCH-11"""
    theirs = lib.current_stream() if where == "default" else lib.Stream()
    with lib.using(theirs):
        assert int((filled(lib, count, 1) * 2)[-1]) == 2
    buffer = cupact.Buffer(count, "int32")
    cupact.fill(buffer, 1)
    take = getattr(lib.module, "as_tensor" if how == "asarray" and lib.is_torch else how)
    early = take(buffer) if where == "imported_earlier" and lib.is_torch else None
    cupact.synchronize()
    with Held(theirs), lib.using(theirs):
        out = (take(buffer) if early is None else early) * 2
        del buffer, early
        cupact.drain()
        with lib.using(lib.Stream()):
            other = cupact.Buffer(count, "int32")
            cupact.fill(other, 50)
            lib.current_stream().synchronize()
    cupact.synchronize()
    assert (int(out[0]), int(out[-1])) == (2, 2)


def test_an_import_comes_after_our_work_on_any_stream(k, lib, stream):
    buffer = cupact.Buffer(1, "int32")
    assert (filled(lib, 1, 1) * 2).tolist() == [2]
    with Held(stream), lib.using(lib.Stream()):
        k.store[1, 1, stream](buffer, 4)
        out = lib.module.from_dlpack(buffer) * 2
    cupact.synchronize()
    assert out.tolist() == [8]


def test_the_frameworks_events_are_waited_for(k, lib, stream):
    word, out, theirs = words(), words(), lib.Stream()
    event = lib.module.cuda.Event()
    with Held(theirs):
        k.store[1, 1, theirs](word, 3)
        event.record(theirs)
        stream.wait(event)
        k.copy_word[1, 1, stream](out, word)
    stream.synchronize()
    assert read(out) == [3]


def test_the_streams_and_events_of_torch_accelerator(k, torch, stream):
    word, out, theirs = words(), words(), torch.Stream("cuda")
    event = torch.Event("cuda")
    with Held(theirs):
        k.store[1, 1, theirs](word, 3)
        event.record(theirs)
        stream.wait(event)
        k.copy_word[1, 1, stream](out, word)
    stream.synchronize()
    k.add[1, 1, torch.accelerator.current_stream()](out, 1)
    assert read(out) == [4]


@pytest.mark.parametrize("missing", ["Tensor.__dlpack_c_exchange_api__", "_C._dispatch_keys"])
def test_torch_is_followed_without_its_fast_paths(torch, missing):
    """Releases before 2.10 have no exchange table."""
    code = f"""
        import torch, support
        torch.{missing} = None
        k, x = support.kernels(), torch.zeros(1, dtype=torch.int32, device="cuda")
        out, graph, theirs = support.words(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        k.add[1, 1](x, 1)
        with torch.cuda.graph(graph):
            k.add[1, 1](x, 10)
        with support.Held(theirs), torch.cuda.stream(theirs):
            graph.replay()
            graph.replay()
            k.copy_word[1, 1](out, x)
        theirs.synchronize()
        try:
            k.add[1, 1](torch._neg_view(x), 1)
        except TypeError:
            print(memoryview(out)[0])
    """
    assert output_of(code) == "21"
