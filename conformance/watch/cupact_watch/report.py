"""The outcome of a run, and its text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .checks import Check
from .findings import Finding, Stack

_INNERMOST_TEMPLATE = re.compile(r"(?<=\w)<[^<>]*>")


@dataclass(frozen=True)
class Report:
    command: Sequence[str]
    driver: dict[str, str]
    status: int | None
    """The command's own. It is negative for a signal, and None while the command runs."""
    calls: int
    checks: list[Check]
    findings: list[Finding]
    obstacle: str
    """Why the run says nothing of the program, if so."""

    @property
    def standing(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.suppressed]


def circumstances(finding: Finding) -> str:
    facts = [finding.library, "once" if finding.count == 1 else f"{finding.count:,} times"]
    if finding.tests:
        others = len(finding.tests) - 1
        facts.append(f"in {finding.tests[0]}" + f" and {others} more" * bool(others))
    return f"({'; '.join(facts)})"


def heading(finding: Finding) -> str:
    return f"{finding.rule}  {finding.summary}   {circumstances(finding)}"


def parties(finding: Finding) -> Iterator[tuple[str, str, str]]:
    """The role, the line of code and the note of each."""
    for stack in finding.stacks:
        yield stack.role, _short(stack.own_frame or "(no stack)"), _short(stack.note)
        # The name of a kernel says more than the code that launched it.
        if (
            stack is finding.stacks[0]
            and finding.check not in ("replay", "streams")
            and finding.culprit in stack.frames[: _depth(stack)]
        ):
            yield "through", _short(finding.culprit), ""


def brief(finding: Finding) -> Iterator[str]:
    yield heading(finding)
    for role, line, note in parties(finding):
        yield f"  {role:<9} {line}     {note}".rstrip()
    yield f"  {finding.advice}"


def full(finding: Finding) -> Iterator[str]:
    for stack in finding.stacks:
        yield f"{stack.role}: {stack.note}".rstrip(": ")
        yield from (f"    {frame}  [{frame.library}]" for frame in stack.frames)
    yield finding.advice


def limits(report: Report) -> Iterator[str]:
    named = defaultdict(list)
    for check in report.checks:
        for limit in check.limits:
            named[check.ran, limit].append(check.id)
    for (ran, limit), ids in named.items():
        which = "all" if len(ids) == len(report.checks) else ", ".join(ids)
        yield f"{'Checked in part' if ran else 'Not checked'} ({which}): {limit}."


def tally(report: Report) -> str:
    standing, where = len(report.standing), report.driver["kind"].replace("gpu", "GPU")
    suppressed = len(report.findings) - standing
    found = f"{standing} finding{'s' * (standing > 1)}" if standing else "no finding"
    found += f" ({suppressed} suppressed)" * bool(suppressed)
    return f"{found} in this run of {report.calls:,} driver calls on the {where}"


def _short(thing: object) -> str:
    """Leaves out the arguments of templates, which can fill a screen."""
    text = str(thing)
    while (shorter := _INNERMOST_TEMPLATE.sub("\0", text)) != text:
        text = shorter
    return text.replace("\0", "<...>")


def _depth(stack: Stack) -> int:
    return stack.frames.index(stack.own_frame) if stack.own_frame else 0
