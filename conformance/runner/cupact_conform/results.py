"""What a case's process amounts to."""

import enum
import re
from dataclasses import dataclass

from . import compute_sanitizer, stacks
from .catalog import Case, Flag
from .errors import CannotRun
from .process import Outcome

_SANITIZER_REPORT = re.compile(r"(?:WARNING|ERROR): (\w+Sanitizer: [^(\n]+)|(runtime error: .+)")
_OVERLOADED = "time ran out while the driver was making a context; try a smaller -j"
_MODEL_LACKS = re.compile(r"cupact's model of the driver lacks (\w+)")


class Verdict(enum.StrEnum):
    PASS = "pass"
    FAIL = "fail"
    HANG = "hang"
    CRASH = "crash"
    BLOCKED = "blocked"
    UNSUPPORTED = "unsupported"
    NOT_APPLICABLE = "not-applicable"
    SKIP = "skip"


BROKEN = {Verdict.FAIL, Verdict.HANG, Verdict.CRASH}
UNJUDGED = {Verdict.BLOCKED, Verdict.UNSUPPORTED, Verdict.NOT_APPLICABLE, Verdict.SKIP}
# Something failed, so the reader needs the threads, the output and a way to repeat the run.
WENT_WRONG = BROKEN | {Verdict.BLOCKED}


@dataclass(frozen=True)
class Result:
    case: Case
    seed: int
    verdict: Verdict
    seconds: float
    remarks: list[str]  # Expected and actual, or a reason; then the case's notes.
    threads: list[str]
    output: str
    device_errors: int | None = None  # compute-sanitizer's count, if it gave one.

    @property
    def detail(self) -> str:
        stress = [f"stress, seed {self.seed}"] if Flag.STRESS in self.case.flags else []
        return "\n".join(self.remarks + stress + self.threads)


def interpret(case: Case, seed: int, outcome: Outcome) -> Result:
    verdict, remarks = _verdict(case, outcome)
    if verdict in WENT_WRONG and (lacking := _MODEL_LACKS.findall(outcome.output)):
        verdict, remarks = Verdict.SKIP, [f"the model lacks {', '.join(dict.fromkeys(lacking))}"]
    errors = compute_sanitizer.error_count(outcome.output)
    if errors:
        verdict, remarks = Verdict.FAIL, _contrast("no error from compute-sanitizer", str(errors))
    elif errors == 0:
        remarks.append("compute-sanitizer: 0 errors")
    threads = stacks.describe(outcome) if verdict in WENT_WRONG else []
    if verdict in (Verdict.FAIL, Verdict.HANG) and stacks.show_driver_set_up(threads):
        verdict, remarks = Verdict.BLOCKED, [_OVERLOADED]
    remarks += [note for _, note in outcome.fields("note")]
    return Result(case, seed, verdict, outcome.seconds, remarks, threads, outcome.output, errors)


def _contrast(expected: str, actual: str) -> list[str]:
    return [f"expected: {expected}", f"actual:   {actual}"]


def _verdict(case: Case, outcome: Outcome) -> tuple[Verdict, list[str]]:
    if report := _SANITIZER_REPORT.search(outcome.output):
        return Verdict.FAIL, _contrast("no report from a sanitizer", report[1] or report[2])
    # The first verdict counts, whichever thread or child process gave it.
    for kind, first, second in outcome.records:
        if kind == "cannot_run":
            raise CannotRun(f"{case.id}: {second}")
        if kind == Verdict.FAIL:
            return Verdict.FAIL, _contrast(first, second)
        if kind in UNJUDGED:
            return Verdict(kind), [second]
        if kind == Verdict.PASS and outcome.status == 0:
            return Verdict.PASS, []
    verdict = Verdict.HANG if outcome.status is None else Verdict.CRASH
    return verdict, _contrast("the case reaches its end", outcome.ending())
