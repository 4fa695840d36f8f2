"""What the results mean for the run, and for each family of rules."""

from collections.abc import Sequence
from dataclasses import dataclass

from .catalog import Case, Flag
from .results import BROKEN, UNJUDGED, WENT_WRONG, Result, Verdict

# Skipping these leaves no gap in a claim.
MAY_SKIP = Flag.MODEL_ONLY | Flag.FREE_THREADED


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


def standing(results: Sequence[Result], on_model: bool, whole_family: bool) -> str:
    """What may be said of one family. Known failures do not improve it."""

    def any_of(level: str, verdicts: set[Verdict]) -> bool:
        return any(
            result.case.rule and result.case.rule.level == level and result.verdict in verdicts
            for result in results
            if not (result.verdict == Verdict.SKIP and result.case.flags & MAY_SKIP)
        )

    if not results[0].case.rule:
        return "checks the model" if on_model else "for information"
    if any_of("MUST", BROKEN):
        return "breaks a MUST"
    if all(result.verdict == Verdict.NOT_APPLICABLE for result in results):
        return "not applicable"
    if any_of("MUST", {Verdict.BLOCKED}):
        claim = "incomplete: a MUST is blocked"
    elif any_of("MUST", {Verdict.UNSUPPORTED}):
        claim = "incomplete: a MUST is unsupported"
    elif any_of("MUST", {Verdict.SKIP}):
        claim = "incomplete: a MUST was skipped"
    elif on_model or not whole_family:
        claim = "no MUST broken in these cases"
    else:
        claim = "conforms"
    return f"{claim}; leaves a SHOULD to its caller" if any_of("SHOULD", BROKEN) else claim
