"""Array types that speak each protocol as real libraries do, over a cupact.Buffer."""

import ctypes
import sys
import threading
import types

import cupact
import numpy as np

# The stream that the stand-ins' library is using on this thread.
current = threading.local()


def current_handle():
    stream = getattr(current, "stream", None)
    return stream.handle if stream else 0


class Array:
    whole_bytes = None
    tensor_fields = ()  # Pairs of a name and a value, which replace those of its DLPack tensor.
    dlpack_version = (1, 0)

    def __init__(self, count=1, dtype="int32", *, step=1, device=0, memory=None):
        self.memory = memory or cupact.Buffer(count * step, dtype, device=device)
        self.dtype = np.dtype(dtype)
        self.shape = (count,)
        self.strides = (step * self.dtype.itemsize,)


class Allocation:
    """Claims the size that a test gives it."""

    def __init__(self, memory, size=None):
        self.memory, self.size = memory, size or memory.nbytes

    def __len__(self):
        return self.size


class InterfaceArray(Array):
    read_only = False

    @property
    def __cuda_array_interface__(self):
        return {
            "version": 3,
            "data": (self.memory.address, self.read_only),
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "stream": current_handle() or 1,
        }


def cupy_modules():
    cuda = types.SimpleNamespace(
        get_current_stream=lambda device: types.SimpleNamespace(ptr=current_handle())
    )
    return types.SimpleNamespace(cuda=cuda)


class CupyArray(type("cupy._core.core._ndarray_base", (Array,), {})):
    def __init__(self, *args, **keywords):
        assert "cupy" in sys.modules
        super().__init__(*args, **keywords)
        self.data = types.SimpleNamespace(
            ptr=self.memory.address,
            device_id=self.memory.device,
            mem=Allocation(self.memory, self.whole_bytes),
        )
        self.size = self.shape[0]
        self._c_contiguous = self.strides[0] == self.dtype.itemsize


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("dimensions", ctypes.c_int32),
        ("element", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Managed(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
VERSIONED, TABLE = b"dltensor_versioned", b"dlpack_exchange_api"
exports = {}


@Deleter
def delete(address):
    del exports[address]


def describe(array):
    size = array.dtype.itemsize
    array.layout = [
        ctypes.pointer(ctypes.c_int64(n)) for n in (array.shape[0], array.strides[0] // size)
    ]
    element = ("iuf".index(array.dtype.kind), 8 * size, 1, 0)
    tensor = Tensor(array.memory.address, (2, array.memory.device), 1, element, *array.layout)
    for name, value in array.tensor_fields:
        setattr(tensor, name, value)
    return tensor


def export(array, flags=0):
    managed = Managed(array.dlpack_version, None, delete, flags, describe(array))
    exports[ctypes.addressof(managed)] = (managed, array)
    return ctypes.addressof(managed)


class DLPackArray(Array):
    read_only = False

    def __dlpack_device__(self):
        return (2, self.memory.device)

    def __dlpack__(self, *, stream, max_version):
        self.consumer = stream
        return new_capsule(export(self, self.read_only), VERSIONED, None)


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(ctypes.c_void_p))
def export_owned(array, out):
    out[0] = export(array)
    return 0


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(Tensor))
def export_view(array, out):
    out[0] = describe(array)
    return 0


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int32, ctypes.c_int32, ctypes.POINTER(ctypes.c_void_p))
def current_stream(kind, device, out):
    out[0] = current_handle()
    return 0


# The version (1.0), no older table, and the five functions.
table = (ctypes.c_void_p * 7)(
    1,
    None,
    None,
    ctypes.cast(export_owned, ctypes.c_void_p),
    None,
    ctypes.cast(export_view, ctypes.c_void_p),
    ctypes.cast(current_stream, ctypes.c_void_p),
)


class TableArray(Array):
    __dlpack_c_exchange_api__ = new_capsule(ctypes.addressof(table), TABLE, None)


class TorchArray(type("torch._C.TensorBase", (TableArray,), {})):
    def untyped_storage(self):
        return Allocation(self.memory, self.whole_bytes)


class Relay:
    """Speaks only DLPack, and lets another array answer."""

    def __init__(self, array):
        self.__dlpack_device__ = array.__dlpack_device__
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldRelay(Relay):
    def __dlpack__(self, stream):
        return self.array.__dlpack__(stream=stream)


def named(type_name, **attributes):
    """An object of another library's class, for those that are known by their name."""
    return type(type_name, (), attributes)()
