"""Just enough of a binding for the scenes."""

import ctypes
import os
import threading
from ctypes import addressof, byref, c_int, c_size_t, c_void_p
from pathlib import Path

PROGRAMS = Path(os.environ["CUPACT_TEST_PROGRAMS"])
HostFunction = ctypes.CFUNCTYPE(None, c_void_p)
GLOBAL, RELAXED = 0, 2
LEGACY = 1


class Driver:
    def __init__(self, library, checked=True):
        self._library, self._checked = library, checked

    def __getattr__(self, name):
        function = getattr(self._library, f"cu{name}")

        def call(*arguments):
            result = function(*(c_size_t(a) if isinstance(a, int) else a for a in arguments))
            if result and self._checked:
                raise RuntimeError(f"cu{name} gave {result}")
            return result

        return call


cu = Driver(ctypes.CDLL("libcuda.so.1"))
unchecked = Driver(ctypes.CDLL("libcuda.so.1"), checked=False)
with_gil = Driver(ctypes.PyDLL("libcuda.so.1"))
callbacks = ctypes.CDLL(str(PROGRAMS / "libcupact_watch_callbacks.so"))
libc = ctypes.CDLL(None)


def new(function, *arguments):
    handle = c_size_t()
    function(byref(handle), *arguments)
    return handle.value


def new_stream(blocking=False):
    return new(cu.StreamCreate, int(not blocking))


def allocate(size=4096):
    return new(cu.MemAlloc_v2, size)


def load(file=os.environ["CUPACT_TEST_PTX"]):
    return new(cu.ModuleLoadData, Path(file).read_bytes())


def kernel(module, name="store"):
    return new(cu.ModuleGetFunction, module, name.encode())


def parameters(*values):
    array = (c_void_p * len(values))(*map(addressof, values))
    array.values = values
    return array


def launch(on, memory, function=None, driver=cu):
    given = parameters(c_size_t(memory), c_int(1))
    driver.LaunchKernel(function or store, 1, 1, 1, 1, 1, 1, 0, on, given, None)


def launch_struct(on, name, *words):
    given = parameters((c_size_t * 12)(*words))
    cu.LaunchKernel(kernel(structs, f"cupact_empty_{name}"), 1, 1, 1, 1, 1, 1, 0, on, given, None)


def capture(work):
    cu.StreamBeginCapture_v2(stream, GLOBAL)
    work()
    graph = c_size_t()
    cu.StreamEndCapture(stream, byref(graph))
    return graph.value


def instantiate(graph):
    return new(cu.GraphInstantiateWithFlags, graph, 0)


def replay(executable):
    """A replay over freed memory may fault, and the scene goes on."""
    unchecked.GraphLaunch(executable, stream)
    unchecked.StreamSynchronize(stream)


def kernel_node(memory):
    """A CUgraphNodeParams for `store`, as words."""
    given = parameters(c_size_t(memory), c_int(1))
    ones = 1 | 1 << 32
    node = (c_size_t * 32)(0, 0, store, ones, ones, ones, 0, addressof(given))
    node.given = given
    return node


def add_kernel_node(graph, memory):
    return new(cu.GraphAddNode_v2, graph, None, None, 0, kernel_node(memory))


def only_node(graph):
    node = c_size_t()
    cu.GraphGetNodes(graph, byref(node), byref(c_size_t(1)))
    return node.value


def wait_for(waiting, awaited):
    event = new(cu.EventCreate, 0)
    cu.EventRecord(event, awaited)
    cu.StreamWaitEvent(waiting, event, 0)


def hold(on):
    """Holds the stream back until the flag that it returns is set."""
    flag = c_int()
    cu.LaunchHostFunc(on, callbacks.wait_for_flag, byref(flag))
    return flag


def on_thread(work):
    thread = threading.Thread(target=lambda: (cu.CtxSetCurrent(context), work()))
    thread.start()
    thread.join()


cu.Init(0)
context = new(cu.DevicePrimaryCtxRetain, 0)
cu.CtxSetCurrent(context)
stream = new_stream()
store, structs = kernel(load()), load(PROGRAMS / "structs.ptx")
launch(stream, allocate())
cu.StreamSynchronize(stream)
