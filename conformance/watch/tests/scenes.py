"""Small programs that break one rule, each with a twin that does not: scenes.py NAME wrong|right

A comment marks each line that the finding must show, with its role.
"""

import ctypes
import os
import sys
import time
import types
from ctypes import byref, c_int, c_size_t

import cupact_watch
from driver import (
    GLOBAL,
    LEGACY,
    RELAXED,
    Driver,
    HostFunction,
    add_kernel_node,
    allocate,
    callbacks,
    capture,
    cu,
    hold,
    instantiate,
    kernel,
    kernel_node,
    launch,
    launch_struct,
    libc,
    load,
    new,
    new_stream,
    on_thread,
    only_node,
    replay,
    stream,
    unchecked,
    wait_for,
    with_gil,
)

# ---- The GIL ----


def wait_with_gil(wrong):
    with_gil.StreamQuery(stream)
    for _ in range(3):
        (with_gil if wrong else cu).StreamSynchronize(stream)  # called


def launch_with_gil(wrong):
    launch(stream, allocate(), driver=with_gil if wrong else cu)  # called


def copy_with_gil(wrong):
    host = ctypes.create_string_buffer(4)
    with_gil.Memcpy(host if wrong else allocate(), allocate(), 4)  # called


def copy_of_rows_with_gil(wrong):
    host = ctypes.create_string_buffer(4)
    source = (1, ctypes.addressof(host), 0) if wrong else (2, 0, memory)
    rows = (c_size_t * 16)(0, 0, *source, 0, 4, 0, 0, 2, 0, spare, 0, 4, 4, 1)  # A CUDA_MEMCPY2D.
    Driver(ctypes.PyDLL("libcuda.so.1"), checked=False).Memcpy2D_v2(rows)  # called


def deadlock(wrong):
    """The twin holds the GIL as long, and keeps a callback waiting, but its call returns."""

    @HostFunction
    def callback(_):
        started.value = 1
        time.sleep(2)  # callback

    started, other = c_int(), new_stream()
    gate = new(cu.MemHostAlloc, 12, 2)
    ctypes.memset(gate, 0, 12)
    launch(stream, gate, kernel(load(), "hold"))
    cu.LaunchHostFunc(other, callback, None)  # queued
    while not started:
        time.sleep(0.001)
    libc.pthread_create(byref(c_size_t()), None, callbacks.open_latch_later, c_size_t(gate))
    with_gil.StreamSynchronize(other if wrong else stream)  # waits
    cu.StreamSynchronize(other)


# ---- Callbacks ----


def call_in_host_function(wrong):
    @HostFunction
    def callback(_):
        cu.GetErrorName(0, byref(c_size_t()))
        if wrong:
            unchecked.CtxGetCurrent(byref(c_size_t()))  # called

    cu.LaunchHostFunc(stream, callback, None)  # queued
    cu.StreamSynchronize(stream)


def call_in_host_node(wrong):
    @HostFunction
    def callback(_):
        if wrong:
            unchecked.CtxGetCurrent(byref(c_size_t()))  # called

    graph = new(cu.GraphCreate, 0)
    new(cu.GraphAddHostNode, graph, None, 0, (HostFunction * 2)(callback))  # queued
    replay(instantiate(graph))


def call_in_destructor(wrong):
    ran = []

    @HostFunction
    def destructor(_):
        if wrong:
            unchecked.CtxGetCurrent(byref(c_size_t()))  # called
        ran.append(True)

    owner = new(cu.UserObjectCreate, None, destructor, 1, 1)  # created
    cu.UserObjectRelease(owner, 1)
    while not ran:
        time.sleep(0.001)


# ---- Objects ----


def two_threads_in_a_graph(wrong):
    def make():
        graph = new(cu.GraphCreate, 0)
        other = graph if wrong else new(cu.GraphCreate, 0)
        return (
            lambda: new(cu.GraphClone, graph),  # meanwhile
            lambda: new(cu.GraphClone, other),  # called
        )

    cupact_watch.interleave(make, patience=10)


def two_threads_in_an_executable(wrong):
    def make():
        graph = capture(lambda: launch(stream, memory))
        one = instantiate(graph)
        other = one if wrong else instantiate(graph)
        return (
            lambda: cu.GraphLaunch(one, stream),  # meanwhile
            lambda: cu.GraphLaunch(other, stream),  # called
        )

    memory = allocate()
    cupact_watch.interleave(make, patience=10)


def copy_destroyed_beside_its_source(wrong):
    def make():
        graph = new(cu.GraphCreate, 0)
        copy = new(cu.GraphClone, graph if wrong else new(cu.GraphCreate, 0))
        return (
            lambda: new(cu.GraphClone, graph),  # meanwhile
            lambda: cu.GraphDestroy(copy),  # called
        )

    cupact_watch.interleave(make, patience=10)


def destroyed_executable(wrong):
    graph = capture(lambda: launch(stream, memory))
    executable = instantiate(graph)
    cu.GraphExecDestroy(executable)  # destroyed
    if not wrong:
        executable = instantiate(graph)
    replay(executable)  # used


def destroyed_stream(wrong):
    """The driver gives the twin the same handle again."""
    other = new_stream()
    cu.StreamDestroy_v2(other)  # destroyed
    unchecked.StreamQuery(other if wrong else new_stream())  # used


# ---- Replays ----


def free_and_replay(executable, freed):
    replay(executable)
    cu.MemFree_v2(freed)  # freed
    replay(executable)  # replayed


def replay_after_free(wrong):
    graph = capture(lambda: launch(stream, memory))  # captured
    free_and_replay(instantiate(graph), memory if wrong else spare)


def replay_of_a_copy(wrong):
    graph = capture(lambda: cu.MemcpyAsync(allocation, memory + 8, 8, stream))  # captured
    free_and_replay(instantiate(graph), memory if wrong else spare)


def replay_of_a_clone(wrong):
    graph = capture(lambda: launch(stream, memory))  # captured
    clone = new(cu.GraphClone, graph)
    if not wrong:
        cu.GraphNodeSetParams(only_node(clone), kernel_node(spare))
    cu.GraphDestroy(graph)
    free_and_replay(instantiate(clone), memory)


def replay_of_an_edited_clone(wrong):
    graph = new(cu.GraphCreate, 0)
    nodes = [add_kernel_node(graph, address) for address in (memory, spare)]  # added
    clone = new(cu.GraphClone, graph)
    cu.GraphNodeSetParams(new(cu.GraphNodeFindInClone, nodes[wrong], clone), kernel_node(spare))
    free_and_replay(instantiate(clone), memory)


def replay_of_a_child(wrong):
    child = capture(lambda: launch(stream, memory))  # captured
    parent = new(cu.GraphCreate, 0)
    node = new(cu.GraphAddChildGraphNode, parent, None, 0, child)
    cu.GraphDestroy(child)
    if not wrong:
        cu.GraphDestroyNode(node)
    free_and_replay(instantiate(parent), memory)


def replay_after_an_update(wrong):
    executable = instantiate(capture(lambda: launch(stream, spare)))
    newer = capture(lambda: launch(stream, memory))  # captured
    cu.GraphExecUpdate_v2(executable, newer, (c_size_t * 4)())
    free_and_replay(executable, memory if wrong else spare)


def replay_after_an_edit(wrong):
    graph = capture(lambda: launch(stream, spare))
    executable = instantiate(graph)
    cu.GraphExecNodeSetParams(executable, only_node(graph), kernel_node(memory))  # added
    free_and_replay(executable, memory if wrong else spare)


def replay_of_an_array_of_addresses(wrong):
    graph = capture(lambda: launch_struct(stream, "operands", allocation, memory))  # captured
    free_and_replay(instantiate(graph), memory if wrong else spare)


def replay_of_a_field(wrong):
    """In the twin, the address is a leftover that only the captured launch has."""
    launch_struct(stream, "problem", 5, memory if wrong else spare)
    graph = capture(lambda: launch_struct(stream, "problem", 5, memory))  # captured
    free_and_replay(instantiate(graph), memory)


def replay_after_unload(wrong):
    used, unused = load(), load()
    function = kernel(used)
    executable = instantiate(capture(lambda: launch(stream, memory, function)))  # captured
    cu.ModuleUnload(used if wrong else unused)  # unloaded
    replay(executable)  # replayed


# ---- Pools, with stand-ins for the frameworks ----


def torch_block(address, size):
    report = libc["_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"]
    report(c_size_t(address), ctypes.c_long(size), c_size_t(), c_size_t(), c_int(1))


def replay_over_pytorchs_pool(wrong):
    segment = {"address": memory, "total_size": 4096, "segment_pool_id": (0, int(not wrong))}
    cuda = types.SimpleNamespace(memory_snapshot=lambda: [segment])
    sys.modules["torch"] = types.SimpleNamespace(cuda=cuda)
    torch_block(memory + 512, 512)
    executable = instantiate(capture(lambda: launch(stream, memory + 520)))  # captured
    torch_block(memory + 512, -512)  # freed
    replay(executable)  # replayed


def replay_over_cupys_pool(wrong):
    """A temporary of the capture is the graph's own until the pool gives it to someone else."""
    sys.path.insert(0, os.path.join(sys.path[0], "stand_ins"))  # noqa: PTH118
    import cupy

    def work():
        cupy.allocated(memory, 512)
        launch(stream, memory)  # captured
        cupy.freed(memory, 512)  # freed

    executable = instantiate(capture(work))
    on_thread(lambda: cupy.allocated(memory if wrong else memory + 512, 512))
    replay(executable)  # replayed


# ---- Streams ----


def reuse(first, second, between):
    torch_block(memory, 512)
    launch(first, memory)  # used
    torch_block(memory, -512)  # freed
    between()
    torch_block(memory, 1024)
    launch(second, memory)  # reused


def reuse_without_a_wait(wrong):
    side = new_stream()
    reuse(side, stream, lambda: wait_for(side, stream) if wrong else wait_for(stream, side))


def reuse_after_a_chain_of_waits(wrong):
    side, middle = new_stream(), new_stream()
    links = [(middle, side), (stream, middle)][:: -1 if wrong else 1]
    reuse(side, stream, lambda: [wait_for(*link) for link in links])


def reuse_after_the_host_waited(wrong):
    side = new_stream()
    reuse(side, stream, lambda: cu.StreamSynchronize(stream if wrong else side))


def reuse_after_a_query(wrong):
    side, event = new_stream(), new(cu.EventCreate, 0)

    def poll():
        cu.EventRecord(event, stream if wrong else side)
        while unchecked.EventQuery(event):
            pass

    reuse(side, stream, poll)


def reuse_after_a_host_function(wrong):
    side, ran = new_stream(), []
    callback = HostFunction(ran.append)

    def wait():
        cu.LaunchHostFunc(stream if wrong else side, callback, None)
        while not ran:
            time.sleep(0.001)

    reuse(side, stream, wait)


def reuse_on_the_legacy_stream(wrong):
    reuse(new_stream(blocking=not wrong), LEGACY, lambda: None)


def reuse_from_the_drivers_pool(wrong):
    side = new_stream()
    first = new(cu.MemAllocAsync, 4096, stream)
    wait_for(side, stream)
    launch(side, first)  # used
    if not wrong:
        wait_for(stream, side)
    cu.MemFreeAsync(first, stream)  # freed
    launch(stream, new(cu.MemAllocAsync, 4096, stream))  # reused


# ---- Captures ----


def during_a_capture(work):
    cu.StreamBeginCapture_v2(stream, GLOBAL)  # began
    work()
    unchecked.MemsetD8Async(memory, 0, 4, stream)
    unchecked.StreamEndCapture(stream, byref(c_size_t()))


def relax_unless(wrong):
    cu.ThreadExchangeStreamCaptureMode(byref(c_int(GLOBAL if wrong else RELAXED)))


def free_during_a_capture(wrong):
    def free():
        relax_unless(wrong)
        unchecked.MemFree_v2(spare)  # broke

    during_a_capture(lambda: on_thread(free))


def wait_during_a_capture(wrong):
    def wait():
        relax_unless(wrong)
        unchecked.StreamSynchronize(side)  # broke

    side = new_stream()
    during_a_capture(lambda: on_thread(wait))


def query_of_a_capturing_stream(wrong):
    """The twin's call fails too, but harms nothing."""
    call = unchecked.StreamQuery if wrong else lambda _: unchecked.StreamBeginCapture_v2(LEGACY, 0)
    during_a_capture(lambda: call(stream))  # broke


# ---- Exit ----


def late_callback(wrong):
    class Closer:
        def __del__(self, sleep=libc.usleep):
            self.gate.value = 1
            while not self.started:
                sleep(1000)
            sleep(500000)

    closer = sys.closer = Closer()
    closer.gate, closer.started = hold(stream), c_int()
    callback = callbacks.enter_python if wrong else callbacks.enter_python_if_open
    cu.LaunchHostFunc(stream, callback, byref(closer.started))  # queued


def call_after_fork(wrong):
    if os.fork() == 0:  # forked
        cu.GetErrorName(0, byref(c_size_t()))
        if wrong:
            unchecked.StreamQuery(stream)  # called
        os._exit(0)
    os.wait()


if __name__ == "__main__":
    memory, spare, allocation = allocate(), allocate(), allocate()
    globals()[sys.argv[1]](sys.argv[2] == "wrong")
    print("done", flush=True)
