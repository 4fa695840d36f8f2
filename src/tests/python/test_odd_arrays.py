"""Arrays whose libraries answer wrongly, fail, or use the rarer parts of a protocol."""

import ctypes
import functools
import weakref

import cupact
import numpy as np
import pytest
import stand_ins
import world
from support import eventually, read

pytestmark = pytest.mark.usefixtures("cupy_stand_in")
MISSING = object()


def altered(array, path, value=MISSING):
    """Sets or deletes an attribute, such as "data.ptr"."""
    *parents, name = path.split(".")
    holder = functools.reduce(getattr, parents, array)
    delattr(holder, name) if value is MISSING else setattr(holder, name, value)
    return array


def interface(**changes):
    array = stand_ins.InterfaceArray()
    entries = array.__cuda_array_interface__ | changes
    entries = {key: value for key, value in entries.items() if value is not MISSING}
    return stand_ins.named("Odd", __cuda_array_interface__=entries, memory=array.memory)


def tensor(kind=stand_ins.DLPackArray, **fields):
    return altered(kind(), "tensor_fields", fields.items())


def failing(error):
    def fail(*args, **keywords):
        raise error

    return fail


def subclass(base, **attributes):
    return type("Odd", (base,), attributes)()


def with_table(base, table, **attributes):
    capsule = stand_ins.new_capsule(ctypes.addressof(table), stand_ins.TABLE, None)
    return subclass(base, __dlpack_c_exchange_api__=capsule, table=table, **attributes)


def refusing(base, error):
    """An export must set an exception and return -1, which no ctypes callback can do."""
    export = ctypes.cast(ctypes.pythonapi.PyObject_IsTrue, ctypes.c_void_p)
    table = type(stand_ins.table)(1, None, None, export, None, export)
    return with_table(base, table, __bool__=failing(error))


def newer(older):
    return with_table(stand_ins.DLPackArray, type(stand_ins.table)(2, older))


REFUSED = """
    interface(data=MISSING) -> TypeError lacks a valid
    interface(shape=MISSING) -> TypeError lacks a valid
    interface(typestr=MISSING) -> TypeError lacks a valid
    interface(typestr=4) -> TypeError lacks a valid
    interface(typestr="") -> TypeError lacks a valid
    interface(typestr="i") -> TypeError lacks a valid
    interface(shape=1) -> TypeError not iterable
    interface(shape=("1", 1)) -> TypeError str
    interface(shape=(1,) * 65) -> ValueError at most 64 dimensions
    interface(strides=(4, 4)) -> ValueError differ in length
    interface(strides=4) -> TypeError not iterable
    interface(stream="1") -> TypeError must be an int
    named("Odd", __cuda_array_interface__=[]) -> TypeError not a dict
    altered(CupyArray(), "data") -> AttributeError data
    altered(CupyArray(), "data.ptr", None) -> TypeError must be an int
    altered(CupyArray(), "data.device_id") -> AttributeError device_id
    altered(CupyArray(), "data.mem") -> AttributeError mem
    altered(CupyArray(), "data.mem.size") -> AttributeError size
    altered(CupyArray(), "dtype") -> AttributeError dtype
    altered(CupyArray(), "dtype", None) -> AttributeError num
    altered(CupyArray(), "dtype", named("T", num=20, type=0)) -> AttributeError itemsize
    altered(CupyArray(), "dtype", named("T", num=256, itemsize=4)) -> AttributeError type
    altered(CupyArray(), "dtype", named("T", num=-1, itemsize=4, type=0)) -> TypeError opaque
    altered(CupyArray(), "dtype", np.dtype("i2,i2")) -> TypeError array of opaque
    altered(CupyArray(), "_c_contiguous") -> AttributeError _c_contiguous
    altered(CupyArray(), "size", 1.5) -> TypeError float
    altered(CupyArray(step=2), "shape") -> AttributeError shape
    altered(CupyArray(step=2), "strides") -> AttributeError strides
    altered(CupyArray(step=2), "strides", ()) -> ValueError differ in length
    tensor(device=(10, 0)) -> TypeError not CUDA's
    tensor(element=(99, 8, 1, 0)) -> TypeError array of opaque
    altered(DLPackArray(), "dlpack_version", (2, 0)) -> TypeError unknown DLPack version
    subclass(DLPackArray, __dlpack_device__=lambda self: ()) -> TypeError must return two integers
    subclass(DLPackArray, __dlpack_device__=failing(OSError("lost"))) -> OSError lost
    subclass(DLPackArray, __dlpack__=failing(OSError("lost"))) -> OSError lost
    subclass(DLPackArray, __dlpack__=failing(BufferError("busy"))) -> TypeError exported: busy
    subclass(DLPackArray, __dlpack__=lambda self, stream: 0) -> TypeError no DLPack capsule
    type("jax.Array", (OldRelay,), {})(Buffer(1, "int32")) -> ValueError read-only
    type("jaxlib.Array", (OldRelay,), {})(Buffer(1, "int32")) -> ValueError read-only
    refusing(TableArray, BufferError("sparse")) -> TypeError exported: sparse
    refusing(TableArray, OSError("lost")) -> OSError lost
    refusing(TorchArray, RuntimeError("sparse")) -> TypeError exported: sparse
    tensor(TorchArray, element=(5, 64, 1, 0)) -> TypeError no memory behind it
    altered(TorchArray(), "is_conj", lambda: True) -> TypeError resolve_conj
    altered(TorchArray(), "is_neg", lambda: True) -> TypeError resolve_neg
    altered(TorchArray(), "is_neg", failing(OSError("lost"))) -> OSError lost
    subclass(TorchArray, untyped_storage=failing(OSError("lost"))) -> OSError lost
    subclass(TorchArray, untyped_storage=lambda self: 0) -> TypeError has no len
    altered(TorchArray(), "whole_bytes", -1) -> ValueError >= 0
"""

ACCEPTED = """
    interface(strides=MISSING, stream=MISSING)
    interface(strides=None, stream=None, mask=None)
    tensor(device=(3, 0))
    tensor(device=(13, 0))
    tensor(strides=None)
    subclass(DLPackArray, __dlpack_device__=lambda self: (13, 0))
    subclass(DLPackArray, __dlpack_c_exchange_api__=None)
    newer(None)
    newer(ctypes.addressof(table))
    with_table(TorchArray, type(table)(*table[:5], None, table[6]))
"""


@pytest.mark.parametrize("letter", "?bBhHiIlLqQefdFD")
def test_each_numpy_type_of_a_cupy_array_is_known(letter):
    dtype = np.dtype(letter)
    buffer = cupact.Buffer.adopt(altered(stand_ins.CupyArray(3, dtype.name), "dtype", dtype))
    assert (buffer.dtype, buffer.nbytes) == (dtype.name, 3 * dtype.itemsize)


@pytest.mark.parametrize("row", world.rows(REFUSED))
@pytest.mark.parametrize("use", ["k.store[1, 1](", "Graph().add(k.store[1, 1], "])
def test_the_cause_reaches_the_caller(use, row):
    world.check_refusal(use + row.replace(" -> ", ", 1) -> "), globals())


@pytest.mark.parametrize("text", world.rows(ACCEPTED))
def test_a_launch_reaches_the_array_and_lets_it_go(k, text):
    array = world.as_function(text, globals())()
    k.store[1, 1](array, 7)
    assert read(array.memory) == [7]
    watched = weakref.ref(array)
    del array
    assert eventually(lambda: not watched())
