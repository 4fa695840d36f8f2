"""As much of PyTorch as cupact uses, on the model. Its allocator only notes what it is told."""

import contextlib
import ctypes
import functools
import itertools
import types
from pathlib import Path

import cupact
import stand_ins
import support
from stand_ins import current

NEGATIVE, CONJUGATE, PLAIN_KEYS = 1 << 20, 1 << 19, 0x5EED << 40
NON_BLOCKING, DELETER = 1, 0xDE1E7E
LIBRARY = str(Path(cupact.__file__).parents[1] / "tests/libstand_in_torch.so")


def raw_stream():
    with support.primary_context():
        return support.driver_output("cuStreamCreate", NON_BLOCKING).value


@functools.cache
def pool():
    return itertools.cycle([raw_stream() for _ in range(4)])


class ExternalStream:
    device_index = 0

    def __init__(self, handle, device):
        self.handle = self.cuda_stream = self.stream_id = handle


class Stream(ExternalStream):
    priority_range = staticmethod(lambda: (0, 0))

    def __init__(self, device=0, priority=0, *, stream_id=None, **fields):
        super().__init__(next(pool()) if stream_id is None else -stream_id, device)
        self.stream_id = -self.handle


class AcceleratorStream:
    """A torch.Stream, which does not show its handle."""

    device, device_index, device_type = types.SimpleNamespace(type="cuda"), 0, 1

    def __init__(self, stream):
        self.stream_id = stream.stream_id


class Event:
    def wait(self, stream):
        self.waiter = stream.cuda_stream


@contextlib.contextmanager
def using(stream):
    before, current.stream = getattr(current, "stream", None), stream
    try:
        yield
    finally:
        current.stream = before


class Storage(stand_ins.Allocation):
    is_imported = False

    def __init__(self, *args):
        super().__init__(*args)
        address = self.memory.address
        self.native = (ctypes.c_uint64 * 10)(1, 1, address, DELETER, address, 0, self.size)
        self._cdata = ctypes.addressof(self.native)

    def data_ptr(self):
        return self.memory.address

    def resizable(self):
        return not self.is_imported


class Keys(int):
    raw_repr = int.__int__

    def __or__(self, other):
        return Keys(int(self) | other)


class Tensor(type("torch._C.TensorBase", (), {"__slots__": ["native"]}), stand_ins.TableArray):
    """Like a real one, it points to a native object that has its storage and dispatch keys."""

    def __init__(self, *args, keys=0, **keywords):
        super().__init__(*args, **keywords)
        self.keys = Keys(PLAIN_KEYS | keys)
        self.storage, self.recorded = Storage(self.memory, self.whole_bytes), []
        self.native = bytes((ctypes.c_uint64 * 24)(self.storage._cdata, self.keys))
        self._cdata = id(self.native)

    def untyped_storage(self):
        return self.storage

    def record_stream(self, stream):
        self.recorded.append(stream.cuda_stream)

    def is_neg(self):
        return bool(self.keys & NEGATIVE)

    def is_conj(self):
        return bool(self.keys & CONJUGATE)


class OldTensor(Tensor):
    __dlpack_c_exchange_api__ = None


def segment(address, pool):
    sizes = {"total_size": 4, "active_size": 4, "segment_type": "small"}
    return {"address": address, "segment_pool_id": pool, "stream": 0, **sizes}


def module(tensor_class=Tensor):
    """Its `segments` are the allocator's, and `pool_calls` what was asked about private pools."""
    segments, pool_calls, pools = [segment(8, (0, 1))], [], itertools.count(1)
    reserved = {"allocated": 8, "freed": 0, "current": 8}
    cuda = types.SimpleNamespace(
        Stream=Stream,
        ExternalStream=ExternalStream,
        Event=Event,
        stream=using,
        device=contextlib.nullcontext,
        is_initialized=lambda: True,
        default_stream=lambda device: Stream(stream_id=0),
        current_stream=lambda device=None: getattr(current, "stream", None) or Stream(stream_id=0),
        get_allocator_backend=lambda: "native",
        memory_snapshot=lambda: segments,
        memory_stats_as_nested_dict=lambda device: {
            "reserved_bytes": {"all": reserved},
            "allocation": {"all": {"allocated": len(segments)}},
        },
        caching_allocator_alloc=lambda *arguments: 8,
        caching_allocator_delete=lambda address: None,
        graph_pool_handle=lambda: (0, next(pools)),
    )
    native = types.SimpleNamespace(
        DispatchKey=types.SimpleNamespace(Negative=NEGATIVE, Conjugate=CONJUGATE),
        __file__=LIBRARY,
        DispatchKeySet=Keys,
        _dispatch_keys=lambda tensor: tensor.keys,
        _cuda_beginAllocateCurrentStreamToPool=lambda device, pool: pool_calls.append("begin"),
        _cuda_endAllocateToPool=lambda device, pool: pool_calls.append("end"),
        _cuda_releasePool=lambda device, pool: pool_calls.append("release"),
    )
    return types.SimpleNamespace(
        _C=native,
        cuda=cuda,
        Tensor=tensor_class,
        Stream=AcceleratorStream,
        Event=Event,
        to_dlpack=lambda t: stand_ins.new_capsule(stand_ins.export(t), stand_ins.VERSIONED, None),
        segments=segments,
        reserved=reserved,
        pool_calls=pool_calls,
    )
