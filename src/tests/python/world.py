"""One of each object, for tables of calls that are written as text."""

import ctypes
import functools
import gc
import io
import re
import types

import cupact
import numpy as np
import pytest
import stand_ins
import support


@functools.cache
def raw_handles():
    """The CUkernel and the CUfunction of `add`, as another library would load them."""
    library = support.driver_output(
        "cuLibraryLoadData", support.PTX.read_bytes(), None, None, 0, None, None, 0
    )
    kernel = support.driver_output("cuLibraryGetKernel", library, b"add")
    with support.primary_context():
        function = support.driver_output("cuKernelGetFunction", kernel)
    return kernel.value, function.value


def capture(stream, work, *args):
    with stream.capture() as graph:
        work(*args)
    return graph


def closed(thing):
    thing.close()
    return thing


def make_objects():
    k = support.kernels()
    stream, side, word, graph = cupact.Stream(), cupact.Stream(), support.words(), cupact.Graph()
    first, second = (graph.add(k.add[1, 1], word, 1) for _ in range(2))
    kernel_handle, function_handle = raw_handles()
    cupy_function = stand_ins.named("cupy.cuda.function.Function", ptr=function_handle)
    return {
        "stream": stream,
        "side": side,
        "event": cupact.Event(),
        "word": word,
        "floats": cupact.Buffer(1000, "float32"),
        "graph": graph,
        "first": first,
        "second": second,
        "executable": graph.instantiate(),
        "add": k.add[1, 1, stream],
        "owner": types.SimpleNamespace(),
        "host": bytearray(4),
        "NO_KERNELS": b".version 8.0\n.target sm_75\n.address_size 64\n",
        "interface": stand_ins.InterfaceArray(),
        "cupy": stand_ins.CupyArray(),
        "cupy_view": stand_ins.CupyArray(2, step=2),
        "relay": stand_ins.Relay(cupact.Buffer(1, "int32")),
        "old_relay": stand_ins.OldRelay(cupact.Buffer(1, "int32")),
        "torch_stream": types.SimpleNamespace(cuda_stream=side.handle, device_index=0),
        "cupy_stream": types.SimpleNamespace(ptr=side.handle, launch_host_func=0, device_id=-1),
        "any_stream": types.SimpleNamespace(__cuda_stream__=side.__cuda_stream__),
        "core_kernel": stand_ins.named("cuda.core.Kernel", handle=kernel_handle, num_arguments=2),
        "cupy_function": cupy_function,
        "raw_kernel": stand_ins.named("cupy._core.raw.RawKernel", kernel=cupy_function),
    }


def rows(table):
    return [line.strip() for line in table.strip().splitlines()]


def as_function(text, objects):
    tools = {"k": support.kernels(), "PTX": support.PTX, "capture": capture, "closed": closed}
    modules = {"np": np, "ctypes": ctypes, "io": io}
    return eval(f"lambda: ({text})", vars(cupact) | vars(stand_ins) | modules | tools | objects)


def check_refusal(row, objects):
    """The row is "call -> Exception words of its message"."""
    call, outcome = row.split(" -> ")
    exception, words = outcome.split(" ", 1)
    with pytest.raises(as_function(exception, {})(), match=re.escape(words)):
        as_function(call, objects)()


def settle():
    """Ends all work, and all cleanup that follows from it."""
    gc.collect()
    cupact.trim()
    cupact.drain()
