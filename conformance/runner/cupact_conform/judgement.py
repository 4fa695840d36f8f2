"""What the results mean for the run's exit status."""

from collections.abc import Sequence
from dataclasses import dataclass

from .catalog import Case, Flag
from .results import UNJUDGED, WENT_WRONG, Result, Verdict


@dataclass(frozen=True)
class Terms:
    """What a run is held to."""

    on_model: bool
    strict: bool
    known: frozenset[Case] | None  # None without a known-failures file.

    def excuses(self, case: Case) -> bool:
        return case in (self.known or ())

    def objections(self, results: Sequence[Result]) -> dict[Case, str]:
        """The cases that fail the run, each with the reason."""
        found = {}
        not_passing = {result.case for result in results if result.verdict != Verdict.PASS}
        for result in results:
            case = result.case
            if not case.rule and not self.on_model and not result.device_errors:
                continue
            if self.excuses(case):
                if case not in not_passing and Flag.STRESS not in case.flags:
                    found[case] = "passes, but is listed as a known failure"
            elif reason := self._objection(result):
                found[case] = reason
        return found

    def _objection(self, result: Result) -> str | None:
        rule = result.case.rule
        if result.device_errors:
            return f"has {result.device_errors} of compute-sanitizer's errors"
        if result.verdict == Verdict.NOT_APPLICABLE:
            return None
        if result.verdict in UNJUDGED and self.known is not None:
            return f"is `{result.verdict}`, but not listed as a known failure"
        if result.verdict not in WENT_WRONG:
            return None
        if not rule:
            return "shows that the model differs from the driver"
        if rule.level != "MUST" and not self.strict:
            return None
        if result.verdict == Verdict.BLOCKED:
            return f"is blocked, so a {rule.level} could not be judged"
        return f"breaks a {rule.level}"
