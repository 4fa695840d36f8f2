"""Work, as the structs and arguments of cuda.bindings."""

import contextlib
import ctypes
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from cuda.bindings import driver
from cupact_bridge import (
    Address,
    Config,
    Copy,
    Fill,
    ForeignArray,
    HostFunction,
    Lacking,
    Launch,
    LibraryError,
    Memory,
    Payload,
    RunGraph,
    Scalar,
    Work,
)

from ._common import require_default_shared_memory

_HOST_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_CTYPES = {
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    "unsigned": ctypes.c_uint,
    "char": ctypes.c_byte,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
} | {
    f"{sign}int{bits}_t": getattr(ctypes, f"c_{sign}int{bits}")
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}
_host_functions: list[object] = []  # Nothing tells when one has run for the last time.


class Buffer(NamedTuple):
    address: int
    size: int
    memory: Memory


class Kernel(NamedTuple):
    function: Any
    signature: str


def call(function: Callable[..., Any], *args: object) -> Any:
    status, *results = function(*args)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise LibraryError(f"{function.__name__}: {status.name}")
    return results[0] if results else None


def address_of(callback: Any) -> int | None:
    return ctypes.cast(callback, ctypes.c_void_p).value


def host_function(payload: Payload) -> int | None:
    callback = _HOST_FUNCTION(payload)
    _host_functions.append(callback)
    return address_of(callback)


def _typed(value: object, declaration: str) -> tuple[object, object]:
    """A value, and the type that a caller would read from the kernel's source."""
    ctype = _CTYPES.get(declaration.strip().rpartition(" ")[0])
    match value:
        case ForeignArray():
            raise Lacking("a kernel takes addresses, not arrays")
        case Address(address) | Buffer(address):
            return address, ctypes.c_void_p
        case Scalar() if ctype:
            number: Any = value.value
            return value.derive(type(number))(number), ctype
        case Scalar(data=data) | bytes(data):
            fields = {"_fields_": [("bytes", ctypes.c_ubyte * len(data))]}
            struct: Any = type("Value", (ctypes.Structure,), fields)
            return struct.from_buffer_copy(data), None
    return value, ctype


def parameters(launch: Launch) -> tuple[tuple[object, ...], tuple[object, ...]]:
    declarations = itertools.chain(launch.kernel.signature.split(","), itertools.repeat(""))
    pairs = list(map(_typed, launch.args, declarations))
    return tuple(value for value, _ in pairs), tuple(ctype for _, ctype in pairs)


def _set_sizes(settings: Any, config: Config) -> None:
    require_default_shared_memory(config)
    settings.gridDimX, settings.gridDimY, settings.gridDimZ = config.grid
    settings.blockDimX, settings.blockDimY, settings.blockDimZ = config.block
    settings.sharedMemBytes = config.shared_bytes


def launch_config(config: Config, stream: Any) -> Any:
    attributes = []

    def add(name: str) -> Any:
        attributes.append(driver.CUlaunchAttribute())
        attributes[-1].id = getattr(driver.CUlaunchAttributeID, f"CU_LAUNCH_ATTRIBUTE_{name}")
        return attributes[-1].value

    if config.cluster:
        cluster = add("CLUSTER_DIMENSION").clusterDim
        cluster.x, cluster.y, cluster.z = config.cluster
    if config.priority:
        add("PRIORITY").priority = config.priority
    if config.cooperative:
        add("COOPERATIVE").cooperative = 1
    if config.dependent:
        add("PROGRAMMATIC_STREAM_SERIALIZATION").programmaticStreamSerializationAllowed = 1
    settings = driver.CUlaunchConfig()
    _set_sizes(settings, config)
    settings.hStream, settings.attrs, settings.numAttrs = stream, attributes, len(attributes)
    return settings


@contextlib.contextmanager
def node_parameters(work: Work, context: Any) -> Iterator[Any]:
    """They point to a kernel's arguments, which live as long as the `with` block."""
    settings, kinds = driver.CUgraphNodeParams(), driver.CUgraphNodeType
    match work:
        case Launch(kernel, config):
            settings.type = kinds.CU_GRAPH_NODE_TYPE_KERNEL
            _set_sizes(settings.kernel, config)
            settings.kernel.func = kernel.function
            settings.kernel.kernelParams = _arguments = parameters(work)
        case HostFunction(payload):
            settings.type = kinds.CU_GRAPH_NODE_TYPE_HOST
            settings.host.fn = host_function(payload)
        case Copy(to, source):
            settings.type = kinds.CU_GRAPH_NODE_TYPE_MEMCPY
            settings.memcpy.copyCtx, copy = context, settings.memcpy.copyParams
            copy.srcMemoryType = copy.dstMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_UNIFIED
            copy.srcDevice, copy.dstDevice = source.address, to.address
            copy.WidthInBytes, copy.Height, copy.Depth = to.size, 1, 1
        case Fill(to, value):
            settings.type, fill = kinds.CU_GRAPH_NODE_TYPE_MEMSET, settings.memset
            fill.ctx, fill.dst, fill.value = context, to.address, value
            fill.elementSize, fill.width, fill.height = 1, to.size, 1
        case RunGraph(child):
            settings.type, settings.graph.graph = kinds.CU_GRAPH_NODE_TYPE_GRAPH, child
    yield settings
