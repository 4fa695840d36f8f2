"""--compare: stored reports, side by side."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from . import headline, layout, spec, stored
from .catalog import Case
from .errors import CannotRun
from .pages import matrix


def compare(chosen: argparse.Namespace, cases: Sequence[Case], all_cases: Sequence[Case]) -> None:
    """Shows the rules of `cases`, each with all of its evidence."""
    if chosen.json or chosen.junit:
        raise CannotRun("--compare runs no case, so it writes neither --json nor --junit")
    policy = spec.read_rules(layout.SPEC)
    rules = [rule for rule in policy if any(case.rule == rule for case in cases)]
    reports = [
        replace(report, runs={case: run for case, run in report.runs.items() if case.rule in rules})
        for report in stored.read_all(chosen.compare, policy, all_cases)
    ]
    print(headline.markdown(reports, rules), end="")
    if chosen.html:
        matrix.write(chosen.html, reports, rules, stored.with_former_cases(all_cases, reports))
