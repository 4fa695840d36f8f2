"""A known-failures file: case numbers, and comments after #."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from .catalog import Case, is_number_of, matching, split_numbers
from .errors import CannotRun
from .judgement import Terms
from .results import BROKEN, Result, Verdict

_COMMENT_WIDTH = 120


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


def to_list(results: Sequence[Result], on_model: bool) -> dict[Case, Result]:
    """The cases that a file must list for these results to pass, each with its worst run."""
    objections = Terms(on_model, strict=True, known=frozenset()).objections(results)
    worst_last = sorted(
        results, key=lambda one: (one.verdict in BROKEN, one.verdict != Verdict.PASS)
    )
    worst = {result.case: result for result in worst_last}
    return {case: worst[case] for case in objections}


def write(file: Path, heading: str, listed: Mapping[Case, Result]) -> None:
    lines = [f"# {_one_line(heading)}"]
    for verdict in Verdict:
        group = [result for result in listed.values() if result.verdict == verdict]
        lines += ["", f"# {verdict}"] if group else []
        for result in group:
            why = result.case.title if verdict in BROKEN else result.remarks[0]
            lines.append(f"{result.case.id:<12} # {_one_line(why)}")
    file.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="replace")


def _one_line(text: str) -> str:
    return textwrap.shorten(text, _COMMENT_WIDTH, placeholder=" ...")


def _find(number: str, cases: Sequence[Case], place: str) -> Case:
    found = matching(cases, number)
    if not found:
        raise CannotRun(f"{place}: {number!r} is not a case's number; comments begin with #")
    if not is_number_of(found[0], number):
        raise CannotRun(f"{place}: list each case of {number} by itself, as in {found[0].id}")
    return found[0]
