"""Each array protocol, through a stand-in: checks, ownership and the choice of stream."""

import threading
import weakref

import cupact
import numpy as np
import pytest
import stand_ins
from stand_ins import CupyArray, DLPackArray, InterfaceArray, TableArray, TorchArray
from support import Held, eventually, read, words

WITH_STREAM = [InterfaceArray, CupyArray, TableArray, TorchArray]
each_kind = pytest.mark.parametrize("kind", [*WITH_STREAM, DLPackArray])
each_kind_with_stream = pytest.mark.parametrize("kind", WITH_STREAM)
pytestmark = pytest.mark.usefixtures("cupy_stand_in")


def watch(array):
    return weakref.ref(array.memory)


@each_kind
def test_a_launch_reaches_the_array(k, kind):
    y, x = kind(4, "float32"), kind(4, "float32")
    cupact.fill(y, 1.0)
    cupact.copy(x, np.arange(4, dtype="f4"))
    k.saxpy[1, 4](y, x, 2.0, 4)
    assert read(y.memory, "f") == [1, 3, 5, 7]


@each_kind
def test_element_types(k, kind):
    floats = kind(8, "float32")
    with pytest.raises(TypeError, match=r"int\* out.*float32"):
        k.store[1, 1](floats, 1)
    k.echo_pointer[1, 1](floats, floats)
    vectors = k.library.kernel("echo_pointer", "void* out, const float4* value")
    vectors[1, 1](floats, floats)
    with pytest.raises(ValueError, match="aligned"):
        vectors[1, 1](floats, kind(4, "float32", memory=floats.memory[1:]))


@each_kind
def test_gaps_need_strided(k, kind):
    view = kind(4, step=2)
    with pytest.raises(ValueError, match=r"int\* out.*cupact\.strided"):
        k.store[1, 1](view, 1)
    with pytest.raises(TypeError, match="int32"):
        k.saxpy[1, 1](cupact.strided(view), None, 0, 0)
    k.store[1, 1](cupact.borrowed(cupact.strided(view)), 7)
    assert read(view.memory)[0] == 7


@each_kind
def test_another_device_is_refused(k, kind, stream):
    if cupact.device_count() < 2:
        pytest.skip("needs two devices")
    with pytest.raises(ValueError, match=r"int\* out.*device 1"):
        k.store[1, 1, stream](kind(device=1), 1)


@pytest.mark.parametrize("kind", [InterfaceArray, DLPackArray])
def test_a_read_only_array_needs_a_const_pointer(k, kind):
    array = kind()
    array.read_only = True
    k.copy_word[1, 1](words(), array)
    with pytest.raises(ValueError, match=r"int\* out.*read-only"):
        k.copy_word[1, 1](array, words())


@each_kind
def test_an_array_is_kept_until_its_launch_ends(k, kind, stream):
    kept, lent = kind(), kind()
    spare = cupact.Buffer.adopt(lent.memory)
    memories = watch(kept), watch(lent)
    with Held(stream):
        k.copy_word[1, 1, stream](kept, cupact.borrowed(lent))
        del kept, lent
        cupact.drain()
        assert [memory() is not None for memory in memories] == [True, False]
    assert eventually(lambda: memories[0]() is None)
    spare.close()


@each_kind
def test_a_refused_launch_keeps_nothing(k, kind):
    array = kind()
    memory = watch(array)
    with pytest.raises(TypeError):
        k.store[1, 1](array, "no")
    del array
    assert memory() is None


@pytest.mark.parametrize("kind", [CupyArray, TorchArray])
def test_a_view_counts_for_its_whole_allocation(k, kind, stream):
    class View(kind):
        whole_bytes = cupact.MAX_KEPT_BYTES

    def launch():
        for _ in range(4):
            k.store[1, 1, stream](View(), 1)

    thread = threading.Thread(target=launch)
    with Held(stream):
        thread.start()
        thread.join(0.1)
        assert thread.is_alive()
    thread.join()


def test_storage_is_kept_when_a_tensor_swaps_it(k, stream):
    tensor = TorchArray()
    memory = watch(tensor)
    with Held(stream):
        k.store[1, 1, stream](tensor, 1)
        tensor.memory = None
        cupact.drain()
        assert memory() is not None


@each_kind
def test_a_graph_keeps_an_array_that_was_dropped_after_capture(k, kind, stream):
    array, out = kind(), words()
    memory = watch(array)
    with stream.capture() as graph:
        k.store[1, 1](array, 5)
        k.copy_word[1, 1](out, array)
    del array
    with graph, graph.instantiate() as executable:
        cupact.drain()
        assert memory() is not None
        executable.launch(stream)
        stream.synchronize()
    assert memoryview(out)[0] == 5
    assert eventually(lambda: memory() is None)


@each_kind_with_stream
@pytest.mark.parametrize("named", [False, True])
def test_a_launch_runs_after_the_producer(k, kind, stream, named):
    array, out = kind(), words()
    cupact.fill(array.memory, 0, stream)
    other = cupact.Stream() if named else None
    stand_ins.current.stream = stream
    with Held(stream):
        k.store[1, 1, stream](array.memory, 9)
        k.copy_word[1, 1, other](out, array)
    (other or stream).synchronize()
    assert memoryview(out)[0] == 9


@each_kind_with_stream
def test_a_launch_joins_its_producers_capture(k, kind, stream):
    array = kind()
    graphs = []
    beginner = threading.Thread(target=lambda: graphs.append(stream.begin_capture()))
    beginner.start()
    beginner.join()
    stand_ins.current.stream = stream
    k.store[1, 1](array, 1)
    graphs[0].end_capture()
    assert len(graphs[0].nodes()) == 1


def test_dlpack_is_told_the_stream(k, stream):
    array = DLPackArray()
    k.store[1, 1](array, 1)
    assert array.consumer == 1
    stand_ins.current.stream = stream
    k.copy_word[1, 1](array, TableArray())
    assert array.consumer == stream.handle
    with stream.capture():
        k.store[1, 1](array, 1)
    assert array.consumer == -1


def test_arrays_that_disagree_need_a_named_stream(k, stream):
    class Elsewhere:
        array = InterfaceArray()
        __cuda_array_interface__ = array.__cuda_array_interface__ | {"stream": stream.handle}

    with pytest.raises(ValueError, match=r"int\* out.*const int\* in.*different streams"):
        k.copy_word[1, 1](TableArray(), Elsewhere())
    k.copy_word[1, 1, stream](TableArray(), Elsewhere())


@pytest.mark.parametrize(
    "change", [{"data": 5}, {"typestr": "f"}, {"mask": object()}, {"typestr": ">i4"}]
)
def test_a_bad_interface_names_the_parameter(k, change):
    class Bad:
        array = InterfaceArray()
        __cuda_array_interface__ = array.__cuda_array_interface__ | change

    with pytest.raises(TypeError, match=r"int\* out"):
        k.store[1, 1](Bad(), 1)


def test_a_producer_from_before_dlpack_versions(k):
    class Old:
        memory = cupact.Buffer(1, "int32")
        __dlpack_device__ = memory.__dlpack_device__

        def __dlpack__(self, stream=None):
            return self.memory.__dlpack__(stream=stream)

    k.store[1, 1](Old(), 4)
    assert read(Old.memory) == [4]


@each_kind
def test_a_buffer_adopts_an_array(kind):
    array = kind(4, "float32")
    memory = watch(array)
    with cupact.Buffer.adopt(array) as buffer:
        assert (buffer.address, buffer.dtype, len(buffer)) == (array.memory.address, "float32", 4)
        del array
        cupact.drain()
        assert memory() is not None
    assert eventually(lambda: memory() is None)


def test_eight_threads_launch_while_one_captures(k):
    launches, totals = 200, {}
    start = threading.Barrier(8)

    def work(index):
        stand_ins.current.stream = stream = cupact.Stream()
        total = TableArray()
        cupact.fill(total, 0)
        start.wait()
        for _ in range(launches):
            if index:
                k.add[1, 1](total, index)
                k.store[1, 1](TableArray(), 0)
                continue
            with stream.capture() as graph:
                k.add[1, 1](total, 8)
            graph.instantiate().launch(stream)
        stream.synchronize()
        totals[index] = read(total.memory)[0]

    threads = [threading.Thread(target=work, args=(index,)) for index in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {index: launches * (index or 8) for index in range(8)}
