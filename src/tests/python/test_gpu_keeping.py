"""The real allocators keep what work still needs, and no more (LAUNCH-5, GRAPH-2, CLEAN-11)."""

import functools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cupact
import pytest
from libraries import LARGE, filled
from support import Held, eventually, host_bytes, output_of, words

MIB, GIB = 1 << 20, 1 << 30


def ints(torch, nbytes, value=None):
    tensor = torch.empty(nbytes // 4, dtype=torch.int32, device="cuda")
    return tensor if value is None else tensor.fill_(value)


def peak_of(torch, work):
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_reserved()
    work()
    torch.cuda.synchronize()
    return torch.cuda.max_memory_reserved() - before


@functools.cache
def lasting_pool(torch):
    return torch.cuda.MemPool()


def from_pool(torch):
    with torch.cuda.use_mem_pool(lasting_pool(torch)):
        return ints(torch, 4 * LARGE)


SOURCES = {
    "plain": lambda torch: ints(torch, 4 * LARGE),
    "view": lambda torch: ints(torch, 4 * LARGE)[5:9],
    "pool": from_pool,
    "cupy": lambda torch: torch.from_dlpack(pytest.importorskip("cupy").empty(LARGE, "int32")),
    "buffer": lambda torch: torch.from_dlpack(cupact.Buffer(LARGE, "int32")),
    "pinned": lambda torch: torch.empty(LARGE, dtype=torch.int32, pin_memory=True),
}
each_source = pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)


@each_source
@pytest.mark.parametrize("where", ["ours", "theirs", "foreign"])
def test_a_tensor_dropped_under_a_launch_is_not_reused(k, torch, stream, source, where):
    if where != "ours":
        cupy = pytest.importorskip("cupy")
        stream = torch.cuda.Stream() if where == "theirs" else cupy.cuda.Stream(non_blocking=True)
    spare = [source(torch).fill_(0) for _ in range(2)]  # Allocating can wait for the device.
    tensor = spare.pop()
    del spare
    torch.cuda.synchronize()
    cupact.drain()
    address = tensor.data_ptr()
    with Held(stream):
        k.store[1, 1, stream](tensor, 5)
        del tensor
        cupact.drain()
        assert source(torch).data_ptr() != address


@each_source
@pytest.mark.parametrize("ours", [True, False], ids=["our_capture", "their_capture"])
def test_a_tensor_dropped_after_a_capture_is_not_reused(k, torch, stream, source, ours):
    tensor, theirs = source(torch), torch.cuda.CUDAGraph()
    with stream.capture() if ours else torch.cuda.graph(theirs) as graph:
        k.store[1, 1](tensor, 5)
    del tensor
    cupact.trim()
    others = [source(torch).fill_(0) for _ in range(3)]
    graph.instantiate().launch() if ours else theirs.replay()
    torch.cuda.synchronize()
    assert [int(other[0]) for other in others] == [0, 0, 0]


def test_a_tensor_from_another_graphs_pool_is_kept(k, torch):
    first, second, third = (torch.cuda.CUDAGraph() for _ in range(3))
    with torch.cuda.graph(first):
        tensor = ints(torch, 4 * LARGE, 1)
    with torch.cuda.graph(second):
        k.store[1, 1](tensor, 5)
    del tensor
    with torch.cuda.graph(third, pool=first.pool()):
        other = ints(torch, 4 * LARGE, 0)
    third.replay()
    second.replay()
    assert int(other[0]) == 0


@pytest.mark.parametrize(
    "change", ["tensor.data = other", "tensor.set_(other)", "tensor.resize_(2 * LARGE)"]
)
def test_memory_is_kept_when_its_tensor_moves(k, torch, stream, change):
    tensor, other = ints(torch, 4 * LARGE, 0), ints(torch, 4, 0)
    ints(torch, 4 * LARGE).resize_(2 * LARGE)
    address = tensor.data_ptr()
    with Held(stream):
        k.store[1, 1, stream](tensor, 1)
        exec(change, {"tensor": tensor, "other": other, "LARGE": LARGE})
        assert address not in [again.data_ptr() for again in [ints(torch, 4 * LARGE) for _ in "ab"]]


def test_a_tensor_from_another_stream_is_kept_for_the_current_one(k, torch):
    """It takes the short way to the allocator, which leaves no note on the storage."""
    k.store[1, 1](ints(torch, 4), 1)
    tensor, spare, theirs = ints(torch, 4 * LARGE), ints(torch, 4 * LARGE), torch.cuda.Stream()
    address = tensor.data_ptr()
    with Held(theirs):
        with torch.cuda.stream(theirs):
            k.store[1, 1](tensor, 5)
        assert not vars(tensor.untyped_storage())
        del tensor, spare
        assert address not in [each.data_ptr() for each in [ints(torch, 4 * LARGE) for _ in "ab"]]


def test_a_launch_leaves_autograds_version_alone(k, torch, stream):
    x = torch.ones(1, device="cuda", requires_grad=True)
    loss = (x * x).sum()
    k.echo_pointer[1, 1, stream](words(2), x)
    loss.backward()
    assert x.grad.item() == 2


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("waiter", ["device", "stream", "event", "framework"])
def test_memory_is_free_again_after_a_wait(k, lib, stream, named, waiter):
    target, event = stream if named else cupact.Stream.adopt(0), cupact.Event()
    wait = {
        "device": cupact.synchronize,
        "stream": target.synchronize,
        "event": lambda: (event.record(target), event.synchronize()),
        "framework": lib.synchronize,
    }[waiter]
    with lib.capped(5 * GIB // 2):
        for _ in range(20):
            array = lib.empty(2 * GIB // 4)
            k.store[1, 1, stream if named else None](array, 1)
            wait()
            del array


@pytest.mark.parametrize("wait", ["device", "stream"])
def test_a_jax_array_is_donated_after_a_wait(gpu, k, stream, wait):
    jax = pytest.importorskip("jax")
    step = jax.jit(lambda array: array + 1, donate_argnums=0)
    array, out = step(jax.numpy.zeros(LARGE, "int32")), words()
    address = array.unsafe_buffer_pointer()
    for count in range(1, 20):
        k.copy_word[1, 1, stream](out, array)
        cupact.synchronize() if wait == "device" else stream.synchronize()
        array = step(array)
        assert (memoryview(out)[0], array.unsafe_buffer_pointer()) == (count, address)


def test_temporaries_on_busy_streams_are_reused_at_once(k, torch):
    streams = [torch.cuda.Stream() for _ in range(8)]

    def work():
        for stream in streams:
            with torch.cuda.stream(stream):
                torch.cuda._sleep(10**8)
                for _ in range(8):
                    k.store[1, 1](ints(torch, 128 * MIB), 1)

    assert peak_of(torch, work) <= 8 * 128 * MIB


def test_graphs_in_one_pool_share_their_temporaries(k, torch):
    out = ints(torch, 4, 0)

    def peak(wrap):
        graphs, pool = [torch.cuda.CUDAGraph() for _ in range(8)], torch.cuda.graph_pool_handle()

        def work():
            for graph in graphs:
                with torch.cuda.graph(graph, pool=pool):
                    for index in range(16):
                        k.copy_word[1, 1](wrap(out), wrap(ints(torch, 4 * MIB, index)))
                graph.replay()

        return peak_of(torch, work)

    assert peak(lambda tensor: tensor) <= peak(cupact.borrowed)
    assert out.item() == 15


@pytest.mark.parametrize("how", ["set_arguments", "update"])
def test_replays_with_fresh_arrays_take_bounded_memory(k, lib, stream, how):
    def graph_of(array):
        graph = cupact.Graph()
        graph.add(k.store[1, 1], array, 1)
        return graph

    graph = graph_of(words())
    executable, nodes = graph.instantiate(), graph.nodes()

    def replay():
        for _ in range(100):
            array = lib.empty(128 * MIB // 4)
            if how == "update":
                executable.update(graph_of(array))
            else:
                executable.set_arguments(nodes, [(array, 1)])
            executable.launch(stream)

    thread = threading.Thread(target=replay)
    with Held(stream):
        thread.start()
        thread.join(1)
        assert lib.reserved() <= 2 * GIB
    thread.join()


@pytest.mark.parametrize("named", [False, True])
def test_live_arrays_never_make_a_launch_wait(k, lib, stream, named):
    weights = [lib.empty(GIB // 16) for _ in range(24)]
    with Held(stream if named else lib.current_stream()):
        for _ in range(3):
            for weight in weights:
                k.store[1, 1, stream if named else None](weight[8:], 1)
    cupact.synchronize()
    assert [int(weight[8]) for weight in weights] == [1] * 24


def test_sixteen_threads_that_drop_arrays_stay_flat(k, lib):
    seconds = float(os.environ.get("CUPACT_TEST_SOAK_SECONDS", "4")) / 4

    def work(theirs, ours, out):
        deadline, rounds = time.monotonic() + seconds, 0
        with lib.using(theirs):
            while time.monotonic() < deadline:
                rounds += 1
                for _ in range(4):
                    array = lib.empty(MIB // 4)
                    k.store[1, 1](array, rounds)
                    k.copy_word[1, 1, ours](out, array)
                    del array
                ours.synchronize()
                assert memoryview(out)[0] == rounds

    workers = [(lib.Stream(), cupact.Stream(), words()) for _ in range(16)]
    readings = []
    with ThreadPoolExecutor(16) as pool:
        for _ in range(4):
            for future in [pool.submit(work, *worker) for worker in workers]:
                future.result()
            readings.append((host_bytes(), lib.reserved()))
    assert all(last - first <= 32 * MIB for first, *_, last in zip(*readings, strict=True)), (
        readings
    )


def test_many_captures_beside_a_framework_leave_nothing_behind(k, lib, stream):
    array, readings = filled(lib, 1, 0), []
    for _ in range(3):
        for _ in range(3000):
            with stream.capture():
                k.add[1, 1](array, 1)
        cupact.drain()
        readings.append(host_bytes())
    assert readings[2] - readings[1] <= 2 * MIB, readings


def test_the_memory_of_a_finished_launch_comes_back_unasked(k, lib, stream):
    k.store[1, 1, stream](filled(lib, LARGE, 0), 1)
    lib.synchronize()
    assert eventually(lambda: lib.used() < LARGE)


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_a_custom_operator_under_torch_compile(torch, mode):
    code = f"""
        import torch, support
        saxpy = support.kernels().saxpy

        @torch.library.custom_op("test::triple", mutates_args=())
        def triple(x: torch.Tensor) -> torch.Tensor:
            y = x.clone()
            saxpy[4, 256](y, x, 2.0, x.numel())
            return y

        triple.register_fake(torch.empty_like)
        model = torch.compile(lambda x: triple(triple(x + 1) * 2) - 1, mode={mode!r})
        print([model(torch.full((1000,), float(n), device="cuda"))[-1].item() for n in range(5)])
    """
    assert output_of(code) == str([18.0 * (n + 1) - 1 for n in range(5)])


@pytest.mark.parametrize("setting", ["backend:cudaMallocAsync", "expandable_segments:True"])
def test_the_other_allocators_of_torch_keep_memory_too(torch, setting):
    code = """
        import cupact, torch, support
        k, stream, graph = support.kernels(), cupact.Stream(), torch.cuda.CUDAGraph()
        def zeros():
            return torch.zeros(1 << 24, dtype=torch.int32, device="cuda")
        launched, captured, spare = zeros(), zeros(), zeros()
        with torch.cuda.graph(graph):
            k.store[1, 1](captured, 5)
        del spare
        with support.Held(stream):
            k.store[1, 1, stream](launched, 5)
            del launched, captured
            other = zeros()
        others = [other, zeros(), zeros()]
        graph.replay()
        torch.cuda.synchronize()
        print([int(other[0]) for other in others])
    """
    assert output_of(code, PYTORCH_CUDA_ALLOC_CONF=setting) == "[0, 0, 0]"
