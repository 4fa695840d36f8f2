"""Reads a known-failures file: case numbers, and comments after #."""

from collections.abc import Sequence
from pathlib import Path

from .catalog import Case, is_number_of, matching, split_numbers
from .errors import CannotRun


def read(file: Path, cases: Sequence[Case]) -> frozenset[Case]:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise CannotRun(f"{file} is not UTF-8 text; save it as UTF-8") from error
    return frozenset(
        _find(number, cases, f"{file}:{line_number}")
        for line_number, line in enumerate(text.splitlines(), 1)
        for number in split_numbers(line.partition("#")[0])
    )


def _find(number: str, cases: Sequence[Case], place: str) -> Case:
    found = matching(cases, number)
    if not found:
        raise CannotRun(f"{place}: {number!r} is not a case's number; comments begin with #")
    if not is_number_of(found[0], number):
        raise CannotRun(f"{place}: list each case of {number} by itself, as in {found[0].id}")
    return found[0]
