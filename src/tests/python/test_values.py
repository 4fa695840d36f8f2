"""Python's, NumPy's and ctypes' values as kernel arguments."""

import ctypes
import enum
import struct

import cupact
import numpy as np
import pytest
from support import words


def echo(kernel, *args):
    out = cupact.Buffer(cupact.MAX_ARGUMENT_BYTES, pinned=True)
    kernel[1, 1](out, *args)
    cupact.synchronize()
    return bytes(out)


class Level(enum.IntEnum):
    HIGH = 9


class Padded(ctypes.Structure):
    _fields_ = (("tag", ctypes.c_char), ("value", ctypes.c_double), ("tail", ctypes.c_short))


PADDED = struct.pack("cdh6x", b"a", 2.5, -3)
PADDED_DTYPE = np.dtype([("tag", "S1"), ("value", "f8"), ("tail", "i2")], align=True)
LIMITS = (True, -128, -(2**15), -(2**31), -(2**63), 255, 2**16 - 1, 2**32 - 1, 2**64 - 1)
INTEGER_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.mark.parametrize(
    "types",
    [
        [bool] + [int] * 8,
        [getattr(np, name) for name in ["bool_", *INTEGER_TYPES]],
        [getattr(ctypes, f"c_{name}") for name in ["bool", *INTEGER_TYPES]],
    ],
    ids=["python", "numpy", "ctypes"],
)
def test_integers_arrive_at_their_limits(k, types):
    args = [make(value) for make, value in zip(types, LIMITS, strict=True)]
    assert echo(k.echo_integers, *args).startswith(struct.pack("<?bhiqBHIQ", *LIMITS))


@pytest.mark.parametrize("sign", [1, -1])
def test_integers_of_every_length_arrive(k, sign):
    for value in (sign * (2**bits - less) for bits in range(63) for less in (0, 1)):
        args = (*LIMITS[:4], value, *LIMITS[5:])
        assert echo(k.echo_integers, *args).startswith(struct.pack("<?bhiqBHIQ", *args))


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("echo_float", 1.5, struct.pack("f", 1.5)),
        ("echo_float", 3, struct.pack("f", 3)),
        ("echo_float", np.float64(0.1), struct.pack("f", 0.1)),
        ("echo_float", np.array(2.5, "f4"), struct.pack("f", 2.5)),
        ("echo_float", ctypes.c_float(-0.0), struct.pack("f", -0.0)),
        ("echo_double", 10**20, struct.pack("d", 1e20)),
        ("echo_half", 1.5, struct.pack("e", 1.5)),
        ("echo_half", np.float16(0.1), struct.pack("e", 0.1)),
        ("echo_bfloat16", 1.5, b"\xc0\x3f"),
        ("echo_unsigned", Level.HIGH, struct.pack("I", 9)),
        ("echo_pointer", None, bytes(8)),
        ("echo_pointer", 4096, struct.pack("P", 4096)),
        ("echo_pointer", ctypes.c_void_p(4096), struct.pack("P", 4096)),
        ("echo_pointer", ctypes.cast(64, ctypes.POINTER(Padded)), struct.pack("P", 64)),
    ],
)
def test_a_value_is_converted_by_the_signature(k, name, value, expected):
    assert echo(getattr(k, name), value).startswith(expected)


@pytest.mark.parametrize("args", [(1 + 2j, 3 - 4j), (np.complex64(1 + 2j), np.complex128(3 - 4j))])
def test_complex_numbers(k, args):
    assert echo(k.echo_complex, *args).startswith(struct.pack("<ffdd", 1, 2, 3, -4))


def test_vectors_take_sequences_and_bytes(k):
    got = echo(k.echo_vectors, (1, 2, np.int8(3), 4), 5, [6.0, 7], (ctypes.c_float * 3)(8, 9, 10))
    assert got.startswith(struct.pack("<4ib5f", *range(1, 11)))


@pytest.mark.parametrize(
    "value",
    [
        PADDED,
        bytearray(PADDED),
        Padded.from_buffer_copy(PADDED),
        np.frombuffer(PADDED, PADDED_DTYPE)[0],
        np.frombuffer(PADDED, PADDED_DTYPE).reshape(()),
        np.void(PADDED),
    ],
    ids=lambda value: type(value).__name__,
)
def test_structs(k, value):
    got = echo(k.echo_padded, 1, value, 2)
    assert (got[0], struct.unpack("cdh6x", got[1:25]), got[25]) == (1, (b"a", 2.5, -3), 2)


def test_the_largest_struct(k):
    value = np.random.default_rng(1).bytes(32756)
    assert echo(k.echo_largest, value).startswith(value)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("echo_unsigned", 2**32 + 5, cupact.RangeError),
        ("echo_unsigned", -1, OverflowError),
        ("echo_unsigned", np.int64(-1), ValueError),
        ("echo_unsigned", 2**64, TypeError),
        ("echo_unsigned", 1.0, TypeError),
        ("echo_unsigned", None, TypeError),
        ("echo_unsigned", "5", TypeError),
        ("echo_unsigned", np.array(5, ">u4"), TypeError),
        ("echo_float", 1e39, cupact.RangeError),
        ("echo_float", 1j, TypeError),
        ("echo_float", b"1234", TypeError),
        ("echo_float", (1.0,) * 5, TypeError),
        ("echo_double", 10**400, TypeError),
        ("echo_double", np.longdouble(1), TypeError),
        ("echo_double", np.datetime64(1, "s"), TypeError),
        ("echo_pointer", True, TypeError),
        ("echo_pointer", bytes(8), TypeError),
        ("echo_pointer", np.zeros(2, "i4"), ValueError),
        ("echo_pointer", cupact.borrowed(5), TypeError),
        ("echo_largest", bytes(40000), TypeError),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_refusal_names_the_parameter(k, name, value, error):
    with pytest.raises(error, match=rf"{name}.*argument 2 \(.* value\)"):
        echo(getattr(k, name), value)


def test_a_sequence_that_holds_itself_is_refused(k):
    lanes = [1, 2, 3]
    lanes.append(lanes)
    with pytest.raises(TypeError, match="lane 4"):
        echo(k.echo_vectors, lanes, 0, (0, 0), (0, 0, 0))


def test_counts_and_keywords_are_refused(k):
    with pytest.raises(TypeError, match="expected 2 arguments, got 600"):
        k.store[1, 1](*range(600))
    with pytest.raises(TypeError, match="by position"):
        k.store[1, 1](None, value=1)


def test_without_a_signature_only_typed_values_pass(k):
    kernel = k.library.kernel("echo_float")
    assert echo(kernel, np.float32(2)).startswith(struct.pack("f", 2))
    with pytest.raises(TypeError, match="no signature"):
        echo(kernel, 2.0)


def test_a_conversion_may_launch_or_raise(k, stream):
    outer, inner = words(), words()

    class Launching:
        def __index__(self):
            k.store[1, 1, stream](inner, 1)
            return 2

    class Raising:
        def __index__(self):
            raise KeyError

    k.store[1, 1, stream](outer, Launching())
    with pytest.raises(KeyError):
        k.store[1, 1, stream](outer, Raising())
    stream.synchronize()
    assert (memoryview(inner)[0], memoryview(outer)[0]) == (1, 2)
