import threading
import weakref

import cupact
import pytest
from support import eventually, read, words


def replay(executable, stream):
    executable.launch(stream)
    stream.synchronize()


def test_an_open_capture_takes_only_its_own_threads_launches(k, stream):
    captured, direct = words(), words()
    with stream.capture() as graph:
        k.add[1, 1](captured, 1)
        other = threading.Thread(target=k.add[1, 1], args=(direct, 1))
        other.start()
        other.join()
    k.add[1, 1](direct, 1)
    cupact.synchronize()
    assert (memoryview(captured)[0], memoryview(direct)[0]) == (0, 2)
    replay(graph.instantiate(), stream)
    assert memoryview(captured)[0] == 1


@pytest.mark.parametrize("end", ["end_capture", "close", "drop"])
def test_a_capture_may_be_ended_on_another_thread(k, stream, end):
    graphs, out = [stream.begin_capture()], words()
    ender = threading.Thread(target=graphs.clear if end == "drop" else getattr(graphs[0], end))
    ender.start()
    ender.join()
    assert eventually(lambda: not stream.is_capturing())
    k.store[1, 1](out, 1)
    assert read(out) == [1]


def test_a_capture_whose_body_raises_is_cleaned_up(k, stream):
    def callback():
        pass

    reference = weakref.ref(callback)
    with pytest.raises(KeyError), stream.capture() as graph:
        stream.host_function(callback)
        raise KeyError
    del callback
    assert (graph.closed, stream.is_capturing()) == (True, False)
    assert eventually(lambda: reference() is None)


def test_each_kind_of_node(k, stream):
    source, out, seen = cupact.Buffer(1, "int32"), words(), []
    child = cupact.Graph()
    child.add(k.add[1, 1], source, 100)
    graph = cupact.Graph()
    nodes = [graph.add(cupact.fill, source, 1)]
    nodes.append(graph.add(k.add[1, 1], source, 10, after=nodes))
    nodes.append(graph.add(child, after=nodes[-1]))
    nodes.append(graph.add(cupact.copy, out, source))
    graph.connect(nodes[2], nodes[3])
    nodes.append(graph.add(lambda view: seen.append(view[0]), memoryview(out), after=nodes[-1]))
    assert graph.nodes() == nodes
    first = graph.clone().instantiate()
    graph.edit(nodes[1], None, source, 20)
    graph.remove(graph.add(k.nothing[1, 1]))
    replay(first, stream)
    replay(graph.instantiate(), stream)
    first.update(graph)
    first.edit(nodes[0], cupact.fill, source, 2)
    replay(first, stream)
    assert seen == [111, 121, 122]


def test_many_nodes_get_new_arguments_or_none_do(k, stream):
    out = words(100)
    parts = [out[index : index + 1] for index in range(100)]
    with stream.capture() as graph:
        for part in parts:
            k.store[1, 1](part, -1)
    nodes, executable = graph.nodes(), graph.instantiate()
    executable.set_arguments(nodes, ([part, index] for index, part in enumerate(parts)))
    with pytest.raises(TypeError, match="int value"):
        executable.set_arguments(nodes[:2], [(parts[0], 5), (parts[1], "no")])
    with pytest.raises(ValueError, match="100 nodes"):
        executable.set_arguments(nodes, [(parts[0], 5)])
    replay(executable, stream)
    assert memoryview(out).tolist() == list(range(100))
    executable.edit_many([(nodes[1], k.add[1, 1], parts[1], 7), (nodes[2], None, parts[2], 0)])
    replay(executable, stream)
    assert memoryview(out).tolist()[:4] == [0, 8, 0, 3]


@pytest.mark.parametrize(
    ("args", "text"),
    [((), "graph.add"), ((5,), "node's work"), ((cupact.copy, 1), "takes 2 arguments")],
)
def test_bad_work(args, text):
    with pytest.raises(TypeError, match=text):
        cupact.Graph().add(*args)


def test_a_node_cannot_copy_ordinary_host_memory():
    with pytest.raises(ValueError, match="pageable"):
        cupact.Graph().add(cupact.copy, cupact.Buffer(4), bytes(4))


def test_a_refused_node_keeps_nothing():
    def callback():
        pass

    reference = weakref.ref(callback)
    with pytest.raises(cupact.NotFoundError):
        cupact.Graph().add(callback, after=2**60)
    del callback
    assert reference() is None


def test_close_breaks_a_cycle_through_a_callback():
    class Model:
        def step(self):
            pass

    model = Model()
    model.graph = cupact.Graph()
    model.graph.add(model.step)
    reference = weakref.ref(model)
    model.graph.close()
    del model
    assert eventually(lambda: reference() is None)
