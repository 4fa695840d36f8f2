"""The terminal's report: a tree that follows the policy, then a summary."""

import os
import sys
import textwrap
from collections.abc import Callable, Sequence

from . import summary
from .catalog import Case, Flag
from .findings import Report
from .judgement import Terms
from .results import BROKEN, WENT_WRONG, Result, Verdict

_WIDTH = 100
_OUTPUT_LINES = 60
_GREEN, _RED, _YELLOW = 32, 31, 33


def list_line(case: Case) -> str:
    marks = "".join(f" [{str(flag.name).lower().replace('_', ' ')}]" for flag in case.flags)
    return f"{case.id:<12} {case.rule.level if case.rule else '-':<6} {case.title}{marks}"


def _is_live() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def _painted(verdict: Verdict) -> str:
    text = f"{verdict.upper() if verdict in BROKEN else verdict:<14}"
    if not _is_live() or os.environ.get("NO_COLOR"):
        return text
    color = _GREEN if verdict == Verdict.PASS else _RED if verdict in BROKEN else _YELLOW
    return f"\033[{color}m{text}\033[0m"


def explanation(result: Result, command: str) -> list[str]:
    """All that someone needs to act on a failure."""
    lines = []
    if (rule := result.case.rule) and result.verdict in BROKEN:
        text = f"rule:     {rule.id} ({rule.level}) {rule.statement}"
        lines += textwrap.wrap(text, _WIDTH, subsequent_indent=" " * 10)
    return [*lines, *result.remarks, f"repeat:   {command}", *result.threads, *last_output(result)]


def last_output(result: Result) -> list[str]:
    output = result.output.strip().splitlines()[-_OUTPUT_LINES:]
    return ["output:", *(f"  {line}" for line in output)] if output else []


class Tree:
    def __init__(self, total: int, terms: Terms, repeat_command: Callable[[Result], str]) -> None:
        self._total = total
        self._terms = terms
        self._repeat_command = repeat_command
        self._shown = 0
        self._previous: Case | None = None

    def show(self, result: Result) -> None:
        case = result.case
        lines = self._headings(case)
        marks = f" [stress, seed {result.seed}]" if Flag.STRESS in case.flags else ""
        marks += " [known]" if self._terms.excuses(case) else ""
        lines.append(f"    {_painted(result.verdict)} {case.id}  {case.title}{marks}")
        wrong = result.verdict in WENT_WRONG
        more = explanation(result, self._repeat_command(result)) if wrong else result.remarks
        lines += (textwrap.indent(line, " " * 8) for line in more)
        self._shown += 1
        self._previous = case
        erase = "\r\033[K" if _is_live() else ""
        waiting = _is_live() and self._shown < self._total
        progress = f"[{self._shown}/{self._total}] " if waiting else ""
        print(erase + "\n".join(lines), progress, sep="\n", end="", flush=True)

    def _headings(self, case: Case) -> list[str]:
        lines = []
        if not self._previous or self._previous.family != case.family:
            lines += ["", case.family]
        if case.rule and (not self._previous or self._previous.rule != case.rule):
            lines.append(f"  {case.rule.id} {case.rule.title} ({case.rule.level})")
        return lines


def ending(report: Report, results: Sequence[Result], terms: Terms) -> list[str]:
    lines = []
    tables = ("Summary", summary.family_rows(report)), ("Profiles", summary.profile_rows(report))
    for heading, rows in tables:
        lines += ["", heading] if rows else []
        width = max((len(counts) for _, _, counts, standing in rows if standing), default=0)
        for name, judged, counts, standing in rows:
            lines.append(f"  {name:<9} {judged:>21}   {counts:<{width}}   {standing}".rstrip())
    if rates := summary.rates(report):
        lines += ["", "Faults that come and go", *(f"  {rate}" for rate in rates)]
    if errors := [r.device_errors for r in results if r.device_errors is not None]:
        lines += ["", f"compute-sanitizer: {sum(errors)} errors in {len(errors)} cases"]
    if objections := terms.objections(results):
        lines += ["", "The run fails because"]
        lines += [f"  {case.id} {reason}" for case, reason in objections.items()]
    return lines
