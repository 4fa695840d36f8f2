"""Cycles through what the runtime keeps are collected, but never while it needs them (CLEAN-10)."""

import ctypes
import gc
import random
import threading
import weakref

import cupact
import pytest
import support
from support import PATIENCE, Held, eventually

MEMORY = 4096  # An address that nothing reads.


class Model:
    """It counts its runs in a list that outlives it. The collector would empty its attributes."""

    def __init__(self):
        self.runs = []

    def step(self, *args):
        self.runs.append(True)

    def graph(self):
        graph = cupact.Graph()
        self.node = graph.add(self.step)
        return graph

    def memory(self):
        self.word = support.words()
        return cupact.Buffer.from_address(self.word.address, 1, "int32", pinned=True, owner=self)

    @property
    def __cuda_array_interface__(self):
        self.word = support.words()
        return {"shape": (1,), "typestr": "<i4", "data": (self.word.address, False)}

    def __cuda_stream__(self):
        return 0, 1


def with_node(*work):
    graph = cupact.Graph()
    graph.add(*work)
    return graph


def nested(graph, depth):
    return nested(with_node(graph), depth - 1) if depth else graph


def captured(work):
    stream = cupact.Stream()
    with stream.capture() as graph:
        work(stream)
    return graph


def changed(change, instantiate=True):
    graph = cupact.Graph()
    node = graph.add(int)
    target = graph.instantiate() if instantiate else graph
    change(target, node)
    return target


def own_argument(model):
    graph = cupact.Graph()
    graph.add(model.step, graph)


def sliced(buffer, times):
    for _ in range(times):
        buffer = buffer[:]
    return buffer


def add():
    return support.kernels().add[1, 1]


EXECUTABLES = {
    "its own method": lambda m: m.graph().instantiate(),
    "an argument": lambda m: with_node(Model.step, m).instantiate(),
    "a clone": lambda m: m.graph().clone().instantiate(),
    "a child": lambda m: nested(m.graph(), 1).instantiate(),
    "a deep child": lambda m: nested(m.graph(), 8).instantiate(),
    "a capture": lambda m: captured(lambda s: s.host_function(m.step)).instantiate(),
    "an edit": lambda m: changed(lambda it, node: it.edit(node, m.step)),
    "a batch": lambda m: changed(lambda it, node: it.edit_many([(node, id, m), (node, m.step)])),
    "an update": lambda m: changed(lambda it, node: it.update(m.graph())),
}
CYCLES = EXECUTABLES | {
    "a graph": Model.graph,
    "a graph's edit": lambda m: changed(lambda it, node: it.edit(node, m.step), False),
    "a graph that is its own argument": own_argument,
    "all copies": lambda m: [g := m.graph(), g.clone(), g.instantiate(), with_node(g)],
    "an array": lambda m: with_node(add(), m, 1).instantiate(),
    "a filled array": lambda m: with_node(cupact.fill, m, 1),
    "a buffer's owner": Model.memory,
    "an adopted array": cupact.Buffer.adopt,
    "a slice": lambda m: sliced(m.memory(), 20),
    "a buffer in a graph": lambda m: [b := m.memory(), with_node(add(), b, 1).instantiate()],
    "a captured buffer": lambda m: captured(lambda s: cupact.fill(m.memory(), 0, s)),
    "a stream's owner": lambda m: cupact.Stream.adopt(0, owner=m),
    "an adopted stream": cupact.Stream.adopt,
    "a launcher's stream": lambda m: support.kernels().add[1, 1, cupact.Stream.adopt(m)],
    "a launcher's foreign stream": lambda m: support.kernels().add[1, 1, m],
    "a capture's stream": lambda m: cupact.Stream.adopt(m).capture(),
    "a borrowed array": cupact.borrowed,
    "a finished completion": lambda m: cupact.Stream().on_completion(m.step),
}


def is_collected(reference):
    gc.collect()
    cupact.drain()
    return reference() is None


def survives(reference):
    return not any(is_collected(reference) for _ in range(3))


def in_cycle(make):
    model = Model()
    model.kept = make(model)
    return weakref.ref(model), model.runs


@pytest.mark.parametrize("name", CYCLES)
def test_a_cycle_is_collected(k, name):
    reference, _ = in_cycle(CYCLES[name])
    assert eventually(lambda: is_collected(reference))


def test_one_collection_frees_an_executable_and_its_memory(k):
    finalized = threading.Event()

    class Owner:
        def __del__(self):
            finalized.set()

    def make(model):
        graph = model.graph()
        graph.add(add(), cupact.Buffer.from_address(MEMORY, 1, "int32", owner=Owner()), 1)
        return graph.instantiate()

    reference, _ = in_cycle(make)
    gc.collect()
    assert reference() is None and finalized.wait(PATIENCE)


AFTER_LAUNCH = {
    "kept": lambda model: None,
    "dropped": lambda model: delattr(model, "kept"),
    "closed": lambda model: model.kept.close(),
    "edited": lambda model: model.kept.edit(model.node, int),
    "updated": lambda model: model.kept.update(with_node(int)),
}


@pytest.mark.parametrize("name", AFTER_LAUNCH)
def test_a_launch_in_flight_keeps_the_cycle(stream, name):
    model = Model()
    model.source = model.graph()
    model.kept = model.source.instantiate()
    reference, runs = weakref.ref(model), model.runs
    with Held(stream):
        model.kept.launch(stream)
        AFTER_LAUNCH[name](model)
        del model
        assert survives(reference)
    stream.synchronize()
    assert runs == [True]
    assert eventually(lambda: is_collected(reference))


@pytest.mark.parametrize("name", EXECUTABLES)
def test_each_kind_of_executable_runs_after_a_collection(stream, name):
    model = Model()
    model.kept = EXECUTABLES[name](model)
    reference, runs = weakref.ref(model), model.runs
    with Held(stream):
        model.kept.launch(stream)
        del model
        assert survives(reference)
    stream.synchronize()
    assert runs == [True]


@pytest.mark.parametrize("copy", [cupact.Graph.clone, cupact.Graph.instantiate, with_node])
def test_a_copy_keeps_the_cycle(stream, copy):
    model = Model()
    model.kept = model.graph()
    other, reference, runs = copy(model.kept), weakref.ref(model), model.runs
    del model
    assert survives(reference)
    (other if copy is cupact.Graph.instantiate else other.instantiate()).launch(stream)
    stream.synchronize()
    assert runs == [True]
    other.close()
    assert eventually(lambda: is_collected(reference))


def test_a_live_relative_that_does_not_need_the_cycle_does_not_keep_it(k):
    template = cupact.Graph()
    node = template.add(int)

    def make(model):
        executable = template.instantiate()
        executable.edit(node, model.step)
        return executable

    reference, _ = in_cycle(make)
    assert eventually(lambda: is_collected(reference))


def test_a_finalizer_that_launches_saves_the_cycle(stream):
    class Stubborn(Model):
        def __del__(self):
            self.kept.launch(stream)

    model = Stubborn()
    model.kept, runs = model.graph().instantiate(), model.runs
    with Held(stream):
        del model
        gc.collect()
    stream.synchronize()
    assert runs == [True]


@pytest.mark.parametrize("began", ["the other library", "cupact"])
def test_another_librarys_graph_keeps_the_cycle(stream, began):
    driver, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(stream.handle)
    model, theirs = Model(), ctypes.c_void_p()
    model.buffer = model.memory()

    def enqueue(model):
        cupact.fill(model.buffer, 1, stream)

    with support.primary_context():
        if began == "cupact":
            with stream.capture() as model.kept:
                enqueue(model)
                status, lent = ctypes.c_int(), ctypes.c_void_p()
                outputs = ctypes.byref(status), None, ctypes.byref(lent), None, None, None
                assert driver.cuStreamGetCaptureInfo_v3(handle, *outputs) == 0
                assert driver.cuGraphClone(ctypes.byref(theirs), lent) == 0
        else:
            assert driver.cuStreamBeginCapture_v2(handle, 2) == 0
            enqueue(model)
            assert driver.cuStreamEndCapture(handle, ctypes.byref(theirs)) == 0
        reference = weakref.ref(model)
        del model
        assert survives(reference)
        assert driver.cuGraphDestroy(theirs) == 0
    assert eventually(lambda: is_collected(reference))


def test_pytorchs_graph_keeps_the_cycle(gpu, k):
    torch = pytest.importorskip("torch")
    model, graph = Model(), torch.cuda.CUDAGraph()
    model.buffer = model.memory()
    with torch.cuda.graph(graph):
        cupact.fill(model.buffer, 1, torch.cuda.current_stream())
        cupact.Stream.adopt(torch.cuda.current_stream()).host_function(model.step)
    reference, runs = weakref.ref(model), model.runs
    del model
    assert survives(reference)
    graph.replay()
    cupact.synchronize()
    assert runs == [True]
    del graph
    assert eventually(lambda: is_collected(reference))


def test_work_on_a_buffer_or_an_export_of_it_keeps_the_cycle(stream):
    model = Model()
    model.kept = model.memory()
    reference, view = weakref.ref(model), memoryview(model.kept[:])
    del model
    assert survives(reference)
    with Held(stream):
        cupact.fill(reference().kept, 1, stream)
        del view
        assert survives(reference)
    assert eventually(lambda: is_collected(reference))


def test_a_callback_that_may_yet_run_is_not_collected(stream):
    listening, _ = in_cycle(lambda model: cupact.listen_to_device(model.step))
    with Held(stream):
        pending, runs = in_cycle(lambda model: stream.on_completion(model.step))
        assert survives(pending) and survives(listening)
    listening().kept.remove()
    assert eventually(lambda: is_collected(listening) and is_collected(pending))
    assert runs == [True]


def test_collections_during_other_threads_calls_clear_nothing_that_runs(k, unraisable):
    references, counts, stop = [], [], threading.Event()

    def work(seed):
        choices, stream = random.Random(seed), cupact.Stream()
        for _ in range(150):
            model = Model()
            model.source = source = model.graph()
            model.kept = executable = source.instantiate()
            references.append(weakref.ref(model))
            launches = choices.randint(1, 3)
            counts.append((model.runs, launches))
            node = model.node
            del model
            for _ in range(launches):
                executable.launch(stream)
                executable.update(choices.choice([source, source.clone()]))
            if choices.random() < 0.5:
                executable.edit(node, int)
            del executable, source
        stream.synchronize()

    def collect():
        while not stop.wait(0.0005):
            gc.collect(1)

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(3)]
    (collector := threading.Thread(target=collect)).start()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    stop.set()
    collector.join()
    assert len(counts) == 450 and all(len(runs) == launches for runs, launches in counts)
    assert eventually(lambda: is_collected(references[0]) and not any(it() for it in references))
    assert unraisable == []
