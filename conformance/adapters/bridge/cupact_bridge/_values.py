"""A kernel's arguments. The others are a plain int or float, a struct as bytes, and a buffer."""

import ctypes
import struct
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

Memory = Literal["device", "pinned", "pageable"]
# DLPack's numbers for "do not order" and for the legacy stream.
_NO_STREAM, _LEGACY_STREAM = -1, 1
_Base = TypeVar("_Base", bound=type)


class Payload(Protocol):
    """The case's callback. The case sees when it is destroyed, so only the library may keep it.

    The case is told str(cause). Further arguments are ignored. It may raise CallbackError.
    """

    def __call__(self, cause: object = None, /, *ignored: object) -> None: ...


class _Element(NamedTuple):
    size: int
    format: str  # The struct module's.
    typestr: str  # The array interface's.
    dlpack_code: int
    ctype: Any


# In the order of conform_type.
ELEMENTS = {
    "bool": _Element(1, "?", "|b1", 6, ctypes.c_bool),
    "int8": _Element(1, "b", "|i1", 0, ctypes.c_int8),
    "int16": _Element(2, "h", "<i2", 0, ctypes.c_int16),
    "int32": _Element(4, "i", "<i4", 0, ctypes.c_int32),
    "int64": _Element(8, "q", "<i8", 0, ctypes.c_int64),
    "uint8": _Element(1, "B", "|u1", 1, ctypes.c_uint8),
    "uint16": _Element(2, "H", "<u2", 1, ctypes.c_uint16),
    "uint32": _Element(4, "I", "<u4", 1, ctypes.c_uint32),
    "uint64": _Element(8, "Q", "<u8", 1, ctypes.c_uint64),
    "float16": _Element(2, "e", "<f2", 2, None),
    "bfloat16": _Element(2, "f", "<V2", 4, None),
    "float32": _Element(4, "f", "<f4", 2, ctypes.c_float),
    "float64": _Element(8, "d", "<f8", 2, ctypes.c_double),
    "complex64": _Element(8, "ff", "<c8", 5, None),
    "complex128": _Element(16, "dd", "<c16", 5, None),
}
_derived: dict[tuple[type, int], Any] = {}


@dataclass(frozen=True, slots=True)
class Scalar:
    """A value that carries its type. Cases compare bits, so build on `data` where possible."""

    dtype: str  # NumPy's name, or "bfloat16".
    data: bytes
    subtype: int  # If not 0, the case wants a subclass of the usual type: see derive().

    @property
    def value(self) -> bool | int | float | complex:
        """As a plain number, which holds all of its bits."""
        bits = int.from_bytes(self.data, "little")
        if self.dtype == "float16" and bits & 0x7FFF > 0x7C00:  # struct drops a NaN's payload.
            wide = bits >> 15 << 63 | 0x7FF << 52 | (bits & 0x3FF) << 42
            return float(struct.unpack("d", wide.to_bytes(8, "little"))[0])
        padding = b"\0\0" if self.dtype == "bfloat16" else b""
        parts = struct.unpack(ELEMENTS[self.dtype].format, padding + self.data)
        return complex(*parts) if len(parts) == 2 else parts[0]

    def derive(self, base: _Base) -> _Base:
        """`base`, or the subclass that the case asks for, which is the same on every thread."""
        if not self.subtype:
            return base
        subclass = type(base)(f"{base.__name__}_{self.subtype}", (base,), {})
        shared: _Base = _derived.setdefault((base, self.subtype), subclass)
        return shared

    def as_ctypes(self) -> Any:
        """None for the types that ctypes lacks: halves and complex numbers."""
        ctype = ELEMENTS[self.dtype].ctype
        return ctype and self.derive(ctype).from_buffer_copy(self.data)

    def as_numpy(self, numpy: Any) -> Any:
        """Takes the module. None for bfloat16, which NumPy lacks."""
        if self.dtype == "bfloat16":
            return None
        scalar = numpy.frombuffer(self.data, self.dtype)[0]
        return self.derive(type(scalar))(scalar)


@dataclass(frozen=True, slots=True)
class Address:
    """A bare pointer, which may be 0."""

    value: int


@dataclass(frozen=True, slots=True)
class Convertible:
    """A 32-bit integer whose conversion runs the case's code. Only the library may convert it."""

    value: int
    payload: Payload

    def __index__(self) -> int:
        self.payload()
        return self.value


class Pending(NamedTuple):
    """Work on an array that its producer has yet to finish."""

    stream: int
    order_before: Callable[[int, int], None]


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class ForeignArray:
    """Another library's one-dimensional array. The case sees when it is destroyed."""

    address: int
    length: int  # In elements, like `stride`.
    stride: int
    dtype: str
    memory: Memory
    device: int
    _owner: object = field(repr=False)
    _export: Callable[..., object] = field(repr=False)
    _pending: Pending | None = field(default=None, repr=False)
    _transposed: bool = False

    def transposed(self) -> "ForeignArray":
        """The same memory, as the transpose of a matrix of two rows."""
        return replace(self, _transposed=True)

    @property
    def itemsize(self) -> int:
        return ELEMENTS[self.dtype].size

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        if self.memory == "pageable":
            raise AttributeError("an array in pageable memory has no __cuda_array_interface__")
        return self._interface() | ({"stream": self._pending.stream} if self._pending else {})

    @property
    def __array_interface__(self) -> dict[str, object]:
        if self.memory == "device":
            raise AttributeError("an array in device memory has no __array_interface__")
        return self._interface()

    def __dlpack_device__(self) -> tuple[int, int]:
        return {"pageable": (1, 0), "device": (2, self.device), "pinned": (3, 0)}[self.memory]

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        where = self.__dlpack_device__()
        if copy or dl_device not in (None, where):
            raise BufferError("this array cannot be copied")
        if self._pending and stream != _NO_STREAM:
            self._pending.order_before(self._pending.stream, stream or _LEGACY_STREAM)
        element = ELEMENTS[self.dtype].dlpack_code, 8 * self.itemsize
        versioned = max_version is not None and max_version[0] >= 1
        shape, strides = self._layout()
        sizes = (*shape, 0)[:2], (*strides, 0)[:2]
        return self._export(self, self.address, len(shape), *sizes, where, element, versioned)

    def _layout(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        if not self._transposed:
            return (self.length,), (self.stride,)
        columns = self.length // 2
        return (columns, 2), (self.stride, columns * self.stride)

    def _interface(self) -> dict[str, object]:
        shape, strides = self._layout()
        return {
            "version": 3,
            "data": (self.address, False),
            "shape": shape,
            "strides": None if strides == (1,) else tuple(step * self.itemsize for step in strides),
            "typestr": ELEMENTS[self.dtype].typestr,
        }
