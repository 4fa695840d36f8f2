"""What cupact tells a framework, and what it follows, with a stand-in for PyTorch on the model.

The test_gpu_ files ask the same of the real frameworks.
"""

import contextlib
import ctypes
import sys
import threading
import types
import weakref

import cupact
import pytest
import stand_in_torch
import world
from stand_in_torch import CONJUGATE, NEGATIVE, OldTensor, Tensor, raw_stream, using
from support import Held, eventually, output_of, primary_context, read, words

pytestmark = pytest.mark.usefixtures("torch_stand_in")
each_release = pytest.mark.parametrize("kind", [Tensor, OldTensor])
RELAXED = 2


@pytest.fixture
def torch(torch_stand_in):
    return torch_stand_in


@pytest.fixture
def theirs(torch):
    return torch.cuda.Stream()


@contextlib.contextmanager
def their_capture(theirs):
    """Gives a list, which then holds the count of the captured nodes."""
    driver, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(theirs.handle)
    graph, count, nodes = ctypes.c_void_p(), ctypes.c_size_t(), []
    with primary_context(), using(theirs):
        assert driver.cuStreamBeginCapture_v2(handle, RELAXED) == 0
        try:
            yield nodes
        finally:
            assert driver.cuStreamEndCapture(handle, ctypes.byref(graph)) == 0
            assert driver.cuGraphGetNodes(graph, None, ctypes.byref(count)) == 0
            nodes.append(count.value)
            assert driver.cuGraphDestroy(graph) == 0


def is_kept_by_reference(use, tensor):
    world.settle()
    before = sys.getrefcount(tensor.storage)
    with Held(stream := cupact.Stream()):
        use(stream, tensor)
        return sys.getrefcount(tensor.storage) > before


@each_release
def test_the_allocator_hears_once_of_the_current_stream(k, torch, theirs, kind):
    torch.Tensor, tensor = kind, kind()
    for stream in theirs, theirs, None, None, theirs:
        with using(stream):
            k.store[1, 1](tensor, 3)
    assert tensor.recorded == [theirs.handle, 0]
    cupact.synchronize()
    assert read(tensor.memory) == [3]


@each_release
@pytest.mark.parametrize("whole_bytes", [4, cupact.MAX_KEPT_BYTES // 4])
def test_the_allocator_keeps_memory_for_our_stream(k, kind, whole_bytes):
    tensor = type("Sized", (kind,), {"whole_bytes": whole_bytes})()
    assert not is_kept_by_reference(lambda stream, t: k.store[1, 1, stream](t, 1), tensor)
    assert len(tensor.recorded) == 1


def test_a_borrowed_tensor_is_left_alone(k):
    tensor = Tensor()
    assert not is_kept_by_reference(lambda s, t: k.store[1, 1, s](cupact.borrowed(t), 1), tensor)
    assert not tensor.recorded


@pytest.mark.parametrize("why", ["imported", "other_allocator", "unknown_stream"])
def test_a_reference_keeps_what_the_allocator_cannot(k, torch, why):
    def launch(stream, tensor):
        if why == "unknown_stream":
            held, stream = stream, cupact.Stream.adopt(raw_stream())
            stream.wait(held)
        k.store[1, 1, stream](tensor, 1)

    tensor = Tensor()
    tensor.storage.is_imported = why == "imported"
    if why == "other_allocator":
        torch.cuda.get_allocator_backend = lambda: "pluggable"
    assert is_kept_by_reference(launch, tensor) and not tensor.recorded


def test_a_stream_that_the_allocator_knows_is_never_destroyed(k, model):
    with cupact.Stream() as stream:
        k.store[1, 1, stream](Tensor(), 1)
        handle = stream.handle
    world.settle()
    cupact.Stream.adopt(handle).synchronize()
    assert not model.misuse()


@pytest.mark.parametrize(
    ("pool", "kept"), [(None, True), ((0, 0), True), ((0, 7), True), ((0, 1), False)]
)
def test_a_capture_keeps_all_but_its_own_pools_memory(k, torch, theirs, pool, kept):
    tensor = Tensor()
    if pool:
        torch.segments.append(stand_in_torch.segment(tensor.memory.address, pool))
    before = sys.getrefcount(tensor.storage)
    with their_capture(theirs):
        k.store[1, 1](tensor, 1)
        after = sys.getrefcount(tensor.storage)
    assert (after > before) == kept


@pytest.mark.parametrize("change", [{"freed": 4, "allocated": 12}, {"allocated": 0}])
def test_an_address_that_has_moved_to_another_pool_is_kept(k, torch, theirs, change):
    def is_kept():
        before = sys.getrefcount(tensor.storage)
        with their_capture(theirs):
            k.store[1, 1](tensor, 1)
            return sys.getrefcount(tensor.storage) > before

    tensor = Tensor()
    torch.segments.append(stand_in_torch.segment(tensor.memory.address, (0, 1)))
    assert not is_kept()
    torch.segments[-1] = stand_in_torch.segment(tensor.memory.address, (0, 0))
    torch.reserved.update(change)
    assert is_kept()


@each_release
def test_lazy_values_are_refused(k, kind):
    k.store[1, 1](kind(), 1)
    for keys, advice in (NEGATIVE, "resolve_neg"), (CONJUGATE, "resolve_conj"):
        with pytest.raises(TypeError, match=advice):
            k.store[1, 1](kind(keys=keys), 1)


def test_the_first_tensor_shows_where_lazy_values_are_marked():
    code = """
        import sys, stand_in_torch, support
        sys.modules["torch"] = stand_in_torch.module()
        store, asked = support.kernels().store[1, 1], []
        stand_in_torch.Tensor.is_neg = lambda tensor: asked.append(tensor.keys & 1 << 20)
        for keys in 0, 0, stand_in_torch.NEGATIVE:
            store(stand_in_torch.Tensor(keys=keys), 1)
        print(asked)
    """
    assert output_of(code) == str([NEGATIVE])


def test_the_first_tensor_shows_the_short_way_to_the_allocator():
    code = """
        import ctypes, sys, cupact, stand_in_torch, support
        from stand_in_torch import Tensor, using
        sys.modules["torch"] = torch = stand_in_torch.module()
        native, k = ctypes.CDLL(stand_in_torch.LIBRARY), support.kernels()
        records, current_id = (ctypes.c_uint64.in_dll(native, n) for n in ("records", "current_id"))

        def ways(use, tensor):
            before = records.value
            use(tensor)
            return records.value - before, len(tensor.recorded)

        def launch(tensor):
            k.store[1, 1](tensor, 1)

        assert ways(launch, Tensor()) == (0, 1)
        assert ways(launch, Tensor()) == (1, 0)
        assert ways(lambda tensor: cupact.fill(tensor, 1), Tensor()) == (1, 0)
        assert ways(lambda tensor: k.store[1, 1, cupact.Stream()](tensor, 1), Tensor()) == (0, 1)
        imported = Tensor()
        imported.storage.native[3], imported.storage.is_imported = 1, True
        assert ways(launch, imported) == (0, 0)
        with using(torch.cuda.Stream()):
            assert ways(launch, Tensor()) == (1, 0)
        with cupact.Stream().capture():
            assert ways(launch, Tensor()) == (0, 0)
            torch.segments.append(stand_in_torch.segment((own := Tensor()).memory.address, (0, 1)))
            assert [ways(launch, own), ways(launch, own)] == [(0, 1), (1, 1)]
        with using(torch.cuda.ExternalStream(handle := stand_in_torch.raw_stream(), 0)):
            current_id.value = handle
            assert ways(launch, Tensor()) == (0, 0)
        current_id.value = 0

        class Moves:
            def __index__(self):
                moved.storage.memory = other = cupact.Buffer(4)
                moved.storage.native[2] = other.address
                return 1

        try:
            k.store[1, 1](moved := Tensor(), Moves())
        except TypeError as error:
            print(error)
    """
    assert "no memory behind it" in output_of(code)


@pytest.mark.parametrize("size", [8, 64])
def test_a_storage_that_has_moved_is_read_again(k, size):
    tensor = Tensor(2)
    k.store[1, 1](tensor, 1)
    tensor.storage.memory = tensor.memory = cupact.Buffer(size)
    tensor.storage.size = size
    k.store[1, 1](tensor, 1)
    assert tensor.recorded == [0, 0]
    tensor.memory = cupact.Buffer(size)
    with pytest.raises(TypeError, match="no memory behind it"):
        k.store[1, 1](tensor, 1)


@pytest.mark.parametrize("name", ["data_ptr", "resizable"])
def test_a_storage_that_will_not_tell_is_refused(k, name):
    def refuse(self):
        raise RuntimeError("a wrapper")

    tensor = Tensor()
    tensor.storage = type("Odd", (stand_in_torch.Storage,), {name: refuse})(tensor.memory)
    with pytest.raises(TypeError, match=r"int\* out.*a wrapper"):
        k.store[1, 1](tensor, 1)


@each_release
def test_work_with_no_tensor_follows_the_current_stream(k, torch, theirs, kind):
    torch.Tensor, word, event = kind, words(), cupact.Event()
    with Held(theirs), using(theirs):
        k.store[1, 1](word.address, 1)
        event.record()
        cupact.Stream.adopt(0).synchronize()
        assert (memoryview(word)[0], event.query()) == (0, False)
    event.synchronize()
    assert memoryview(word)[0] == 1


@pytest.mark.parametrize("state", [{"is_initialized": bool}, {"_initialized": False}])
def test_a_framework_that_has_not_begun_is_not_followed(k, torch, theirs, state):
    vars(torch.cuda).update(state)
    with Held(theirs), using(theirs):
        cupact.fill(word := words(), 1)
        cupact.Stream.adopt(0).synchronize()
        assert memoryview(word)[0] == 1


def test_a_half_imported_framework_is_not_asked(k, torch):
    torch.__spec__, torch.cuda = types.SimpleNamespace(_initializing=True), None
    cupact.fill(word := words(), 1)
    assert read(word) == [1]


def test_their_capture_takes_work_or_has_it_refused(k, theirs, stream):
    word, executable = words(), cupact.Graph().instantiate()
    with their_capture(theirs) as nodes:
        k.add[1, 1](word, 1)
        cupact.fill(word, 2)
        for refused in lambda: k.add[1, 1, stream](word, 1), executable.launch:
            with pytest.raises(cupact.CaptureError):
                refused()
    assert (nodes, read(word)) == ([2], [0])


def test_two_frameworks_streams_are_ordered_around_the_work(k, torch, theirs, monkeypatch):
    current = types.SimpleNamespace(ptr=(stream := torch.cuda.Stream()).handle)
    cuda = types.SimpleNamespace(get_current_stream=lambda device: current)
    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(cuda=cuda))
    first, second, third = words(), words(), words()
    with Held(stream), using(theirs):
        k.store[1, 1, stream](first, 4)
        k.copy_word[1, 1](second, first)
    k.copy_word[1, 1, stream](third, second)
    cupact.synchronize()
    assert memoryview(third)[0] == 4


@pytest.mark.parametrize("shared", [False, True])
def test_a_named_stream_waits_for_the_default_one_only_for_shared_memory(k, stream, shared):
    word = (
        cupact.Buffer.from_address((own := words()).address, 1, pinned=True) if shared else words()
    )
    with Held(cupact.Stream.adopt(0)):
        k.store[1, 1, stream](word, 1)
        assert not stream.query() if shared else eventually(stream.query)
    stream.synchronize()
    assert memoryview(own if shared else word)[0] == 1


def test_a_tensor_is_not_ordered_with_another_frameworks_default_stream(k, theirs, cupy_stand_in):
    cupy = sys.modules["cupy"]
    cupy.cuda.get_current_stream = lambda device: types.SimpleNamespace(ptr=0)
    tensor = Tensor()
    with Held(cupact.Stream.adopt(0)), using(theirs):
        k.store[1, 1](tensor, 1)
        assert eventually(cupact.Stream.adopt(theirs).query)


def test_the_framework_joins_our_capture(k, torch, stream):
    with stream.capture() as graph:
        assert (torch.cuda.current_stream().handle, torch.pool_calls) == (stream.handle, ["begin"])
        torch.segments.append(stand_in_torch.segment(16, (0, 1)))
        k.store[1, 1](Tensor(), 1)
    executable = graph.instantiate()
    del graph
    world.settle()
    assert (torch.cuda.current_stream().handle, torch.pool_calls) == (0, ["begin", "end"])
    del executable
    assert eventually(lambda: torch.pool_calls[-1] == "release")


def test_captures_with_no_allocations_share_one_pool(torch, stream):
    for _ in range(3):
        stream.begin_capture().end_capture()
    world.settle()
    assert torch.pool_calls == ["begin", "end", *["begin", "end", "release"] * 2]
    assert torch.cuda.graph_pool_handle() == (0, 2)


def test_a_thread_gets_its_stream_back_when_another_ends_its_capture(k, torch, stream):
    graph = stream.begin_capture()
    thread = threading.Thread(target=graph.end_capture)
    thread.start()
    thread.join()
    k.nothing[1, 1]()
    assert torch.cuda.current_stream().handle == 0


def test_a_release_with_no_private_pools_may_not_allocate_in_our_capture(torch, stream):
    del torch._C._cuda_releasePool
    with stream.capture():
        pass
    with pytest.raises(cupact.CaptureError, match=r"torch\.cuda\.graph"), stream.capture() as graph:
        torch.segments.append(stand_in_torch.segment(16, (0, 0)))
    assert graph.closed


def test_a_framework_that_fails_to_join_ends_the_capture(torch, stream):
    torch.cuda.graph_pool_handle = None
    with pytest.raises(TypeError):
        stream.begin_capture()
    assert (torch.cuda.current_stream().handle, eventually(lambda: not stream.is_capturing())) == (
        0,
        True,
    )


def test_their_events_and_accelerator_streams(torch, theirs, stream):
    stream.wait(event := torch.Event())
    assert event.waiter == stream.handle
    assert cupact.Stream.adopt(torch.Stream(theirs)).handle == theirs.handle


class Owner:
    pass


def owned_buffer():
    owner = Owner()
    owner.memory = cupact.Buffer(1, "int32")
    buffer = cupact.Buffer.from_address(owner.memory.address, 1, "int32", owner=owner)
    return buffer, weakref.ref(owner)


@pytest.mark.parametrize("protocol", ["dlpack", "unordered", "interface"])
@pytest.mark.parametrize("busy", ["importers", "pooled", "default"])
def test_exported_memory_is_kept_for_the_frameworks_work(torch, theirs, protocol, busy):
    """LAUNCH-11"""
    buffer, owner = owned_buffer()
    with using(theirs):
        if protocol == "interface":
            export = buffer.__cuda_array_interface__
            assert (export["data"], export["typestr"]) == ((buffer.address, False), "<i4")
        else:
            export = buffer.__dlpack__(stream=theirs.handle if protocol == "dlpack" else -1)
    streams = {
        "importers": theirs,
        "pooled": torch.cuda.Stream(),
        "default": cupact.Stream.adopt(0),
    }
    with Held(streams[busy]):
        del buffer, export
        cupact.drain()
        assert owner() is not None
    assert eventually(lambda: owner() is None)


def test_memory_exported_to_an_unknown_stream_is_kept_until_the_device_is_idle():
    buffer, owner = owned_buffer()
    buffer.__dlpack__(stream=raw_stream())
    del buffer
    cupact.drain()
    assert owner() is not None
    cupact.synchronize()
    assert eventually(lambda: owner() is None)


def test_memory_exported_in_a_capture_belongs_to_the_graph(stream):
    buffer, owner = owned_buffer()
    with stream.capture() as graph:
        buffer.__dlpack__(stream=stream.handle)
    del buffer
    world.settle()
    assert owner() is not None
    graph.close()
    assert eventually(lambda: owner() is None)
