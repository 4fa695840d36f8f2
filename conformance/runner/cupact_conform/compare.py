"""--compare: stored reports, side by side."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from . import catalog, headline, layout, spec, stored
from .catalog import Case
from .errors import CannotRun
from .findings import Report
from .pages import matrix
from .spec import Rule


def compare(chosen: argparse.Namespace, all_cases: Sequence[Case]) -> None:
    """Shows the rules that the command line names, each with all of its evidence."""
    if chosen.json or chosen.junit or chosen.write_known_failures:
        raise CannotRun("--compare runs no case, so --html is the only file that it writes")
    policy = spec.read_rules(layout.SPEC)
    whole = stored.read_all(chosen.compare, policy, all_cases)
    all_cases = stored.with_former_cases(all_cases, whole)
    shown = {case.rule for case in catalog.select(all_cases, chosen.ids, chosen.profile)}
    rules = [rule for rule in policy if rule in shown]
    reports = [_narrowed(report, rules) for report in whole]
    print(headline.markdown(reports, rules), end="")
    if chosen.html:
        matrix.write(chosen.html, reports, rules, all_cases)


def _narrowed(report: Report, rules: Sequence[Rule]) -> Report:
    """The other cases count as left out, so that a part of a profile never conforms."""
    runs = {case: run for case, run in report.runs.items() if case.rule in rules}
    return replace(report, runs=runs, left_out=[case for case in report.scope if case not in runs])
