"""Measures where this Python keeps its frames' fields, by finding known values in known objects."""

import _thread
import ctypes
import sys
from ctypes import c_int32, c_size_t, c_ssize_t

_WORD = ctypes.sizeof(c_size_t)
_HEADER = object.__basicsize__


class _Layout(ctypes.Structure):
    """python_layout in python.c has the same fields."""

    _fields_ = tuple(
        (name, c_ssize_t)
        for line in (
            "thread_id thread_cframe current_frame",
            "frame_previous frame_code frame_instruction",
            "object_type object_size code_type",
            "code_file code_name code_first_line code_line_table code_instructions",
            "bytes_data text_state ascii_data text_data text_state_shift",
        )
        for name in line.split()
    )


def _words(address: int, size: int) -> list[int]:
    return list((c_size_t * (size // _WORD)).from_address(address))


def _offset(words: list[int], value: int) -> int:
    return words.index(value) * _WORD


def _inner_frame(frame: object) -> int:
    """A frame object holds its caller, and then the interpreter's own frame."""
    return c_size_t.from_address(id(frame) + _HEADER + _WORD).value


def _measure_thread(layout: _Layout) -> None:
    get_state = ctypes.PYFUNCTYPE(c_size_t)(("PyThreadState_Get", ctypes.pythonapi))
    state = _words(get_state(), 24 * _WORD)
    layout.thread_id = _offset(state, _thread.get_ident())
    if sys.version_info >= (3, 13):
        # The words were read while _words() was the current frame, whose caller is this one.
        own = _inner_frame(sys._getframe())
        current = next(word for word in state if own < word < own + 64 * _WORD)
        layout.thread_cframe, layout.current_frame = -1, _offset(state, current)
    else:
        # These versions change no more.
        layout.thread_cframe = 7 * _WORD
        layout.current_frame = _WORD if sys.version_info < (3, 12) else 0


def _measure_frame(layout: _Layout) -> None:
    frame = sys._getframe()
    code = frame.f_code
    words = _words(_inner_frame(frame), 9 * _WORD)
    layout.frame_previous = _offset(words, _inner_frame(frame.f_back))
    layout.frame_code = _offset([word & ~7 for word in words], id(code))
    layout.code_instructions = type(code).__basicsize__
    first = id(code) + layout.code_instructions
    instruction = next(word for word in words if first <= word < first + len(code.co_code))
    layout.frame_instruction = _offset(words, instruction)


def _measure_code(layout: _Layout) -> None:
    code = _measure_code.__code__.replace(co_firstlineno=1234567, co_qualname="qualified name")
    words = _words(id(code), type(code).__basicsize__)
    layout.code_type = id(type(code))
    layout.object_type, layout.object_size = _offset(words, layout.code_type), _HEADER
    layout.code_file = _offset(words, id(code.co_filename))
    layout.code_name = _offset(words, id(code.co_qualname))
    layout.code_line_table = _offset(words, id(code.co_linetable))
    numbers = (c_int32 * (2 * len(words))).from_address(id(code))
    layout.code_first_line = 4 * list(numbers).index(code.co_firstlineno)


def _measure_text(layout: _Layout) -> None:
    samples = [chr(character) * 9 for character in (0x65, 0xE9)]
    layout.bytes_data = sys.getsizeof(b"") - 1
    layout.ascii_data, layout.text_data = (sys.getsizeof(text) - 10 for text in samples)
    layout.text_state = _HEADER + 2 * _WORD  # It follows the length and the hash.
    state = c_int32.from_address(id(samples[0]) + layout.text_state).value
    layout.text_state_shift = next(shift for shift in range(16) if state >> shift & 31 == 0b11001)


def measure() -> _Layout | None:
    """None for a Python that is laid out in some new way. Its findings then have no lines."""
    layout = _Layout()
    try:
        for step in _measure_thread, _measure_frame, _measure_code, _measure_text:
            step(layout)
    except (ValueError, StopIteration):
        return None
    return layout
