"""Axis orders, element types and packed elements, through each protocol."""

import ctypes

import cupact
import numpy as np
import pytest
from stand_ins import CupyArray, DLPackArray, InterfaceArray, TableArray
from support import read, words

pytestmark = pytest.mark.usefixtures("cupy_stand_in")
each_kind = pytest.mark.parametrize("kind", [CupyArray, DLPackArray, InterfaceArray, TableArray])


def like(kind, view):
    """An array with the layout of a NumPy view of 24 int32, which count up in memory."""
    array = kind(24)
    cupact.copy(array.memory, np.arange(24, dtype="i4"))
    array.shape, array.strides = view.shape, view.strides
    array.size, array._c_contiguous = view.size, view.flags.c_contiguous
    shape, strides = (
        (ctypes.c_int64 * view.ndim)(*numbers)
        for numbers in (view.shape, np.array(view.strides) // 4)
    )
    array.tensor_fields = [("dimensions", view.ndim), ("shape", shape), ("strides", strides)]
    return array


def cube():
    return np.zeros((2, 1, 3, 4), "i4")


@each_kind
def test_only_row_major_passes_unasked(k, kind):
    k.store[1, 1](like(kind, cube().transpose(1, 0, 2, 3)), 1)
    turned = like(kind, cube().T)
    for use in (
        lambda: k.store[1, 1](turned, 1),
        lambda: k.store[1, 1](cupact.Buffer.adopt(turned), 1),
        lambda: cupact.copy(words(24), turned),
        lambda: cupact.copy(like(kind, cube().transpose(3, 1, 0, 2)), turned),
    ):
        with pytest.raises(ValueError, match="row-major"):
            use()
    k.store[1, 1](cupact.strided(turned), 1)
    k.store[1, 1](cupact.Buffer.adopt(cupact.strided(turned)), 1)


@each_kind
def test_a_copy_or_fill_takes_any_dense_order_that_keeps_the_values(kind):
    turned, host = like(kind, cube().T), cube()
    cupact.copy(host.T, turned)
    assert host.ravel().tolist() == list(range(24))
    cupact.copy(raw := cupact.Buffer(96), cupact.strided(turned))
    cupact.fill(turned, 7)
    assert (read(raw), read(turned.memory)) == (list(range(24)), [7] * 24)
    with pytest.raises(ValueError, match="row-major"):
        cupact.fill(like(kind, cube()[:, :, :, :2]), 0)


def test_a_copy_keeps_the_element_type():
    floats = cupact.Buffer(3, "float32")
    for ints in np.arange(3, dtype="i4"), cupact.Buffer(3, "int32"), (ctypes.c_int * 3)():
        with pytest.raises((TypeError, ValueError), match="int32"):
            cupact.copy(floats, ints)
    cupact.copy(floats, np.full(3, 2, "f4").tobytes())
    assert read(floats, "f") == [2] * 3


@pytest.mark.parametrize(
    ("dtype", "value"), [("int64", -100), ("float64", 0.1), ("complex128", 1j)]
)
def test_wide_types_are_filled(dtype, value):
    buffer, host = cupact.Buffer(5, dtype), np.zeros(5, dtype)
    cupact.fill(buffer, 0)
    cupact.fill(buffer[1:4], value)
    cupact.copy(host, buffer)
    assert host.tolist() == [0, value, value, value, 0]


def test_packed_elements_take_only_their_bits():
    array = DLPackArray(16, "uint8")
    cupact.fill(array.memory, 0)
    array.tensor_fields = [("element", (17, 4, 1, 0))]
    cupact.fill(array, b"\x11")
    assert read(array.memory, "B") == [0x11] * 8 + [0] * 8


def test_a_numpy_view_of_pinned_memory_is_pinned(k):
    view = np.asarray(words(4))
    k.store[1, 1](view[2:], 5)
    cupact.synchronize()
    assert view.tolist() == [0, 0, 5, 0]


@each_kind
def test_work_goes_to_the_device_of_its_arrays(k, kind):
    if cupact.device_count() < 2:
        pytest.skip("needs two devices")
    array = kind(device=1)
    k.store[1, 1](array, 2)
    k.add[1, 1](array.memory, 1)
    k.echo_pointer[1, 1](cupact.Buffer(8, device=1), InterfaceArray(0))
    assert read(array.memory) == [3]


def test_the_interface_of_a_buffer():
    assert cupact.Buffer(3).__cuda_array_interface__["typestr"] == "|u1"
    assert cupact.Buffer(3, "float64")[1:].__cuda_array_interface__["shape"] == (2,)
    for buffer in words(), cupact.Buffer(1, "bfloat16"):
        assert not hasattr(buffer, "__cuda_array_interface__")
