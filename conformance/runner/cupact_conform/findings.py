"""What a report says of each rule. Every page and table is drawn from this."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .catalog import Case, Flag
from .results import BROKEN, Verdict
from .spec import Rule


@dataclass(frozen=True)
class Evidence:
    """One run of one case."""

    verdict: Verdict
    text: str
    command: str  # It repeats the run.


@dataclass(frozen=True)
class Rate:
    """How often a fault that comes and goes showed."""

    broken: int
    runs: int

    def __str__(self) -> str:
        return f"{self.broken} of {self.runs} runs"


@dataclass(frozen=True)
class Breach:
    """One that was checked against the library's source, its manual or a script of its own."""

    rule: str
    seen: str
    cause: str
    reproducer: str  # A script that uses no part of cupact, or else a case's file; and arguments.
    python: str
    upstream: str = ""  # The address of the library's own issue.
    watch: str = ""  # The report in which the watch found it.
    remark: str = ""  # A few words that must go wherever the breach is named.


@dataclass(frozen=True)
class Report:
    name: str
    date: str
    implementation: Mapping[str, str]
    driver: Mapping[str, str]
    runs: Mapping[Case, Sequence[Evidence]]
    left_out: Sequence[Case] = ()  # The suite had these cases too, and they were not run.
    title: str = ""  # What readers see in place of the name, which is part of addresses.
    breaches: Sequence[Breach] = ()

    @property
    def label(self) -> str:
        return self.title or self.name

    @property
    def scope(self) -> list[Case]:
        return [*self.runs, *self.left_out]

    @property
    def on_model(self) -> bool:
        return self.driver["kind"] != "gpu"

    @property
    def where(self) -> str:
        if self.on_model:
            return "the model of the driver, not a GPU"
        return f"{self.driver['device']}, driver {self.driver.get('release', self.driver['cuda'])}"

    def verdict(self, case: Case) -> Verdict | None:
        """The worst of its runs."""
        verdicts = [run.verdict for run in self.runs.get(case, ())]
        return max(verdicts, key=lambda one: (one in BROKEN, one != Verdict.PASS), default=None)

    def confirmed(self, rule: Rule) -> list[Breach]:
        return [breach for breach in self.breaches if breach.rule == rule.id]

    def rate(self, case: Case) -> Rate | None:
        """Only if the case broke in some runs and passed in others."""
        verdicts = [run.verdict for run in self.runs.get(case, ())]
        broken, passed = sum(one in BROKEN for one in verdicts), verdicts.count(Verdict.PASS)
        return Rate(broken, broken + passed) if broken and passed else None


class Finding(enum.Enum):
    """Each has a short label, and its meaning."""

    KEEPS = "keeps", "passes the rule's cases on a GPU"
    BREAKS = "breaks", "breaks a MUST"
    LEAVES = "to caller", "leaves a SHOULD to its caller"
    PARTLY = "in part", "passes some cases, and the others were not judged"
    BLOCKED = "blocked", "another failure kept the cases from judging the rule"
    UNSUPPORTED = "unsupported", "the adapter lacks the operations that the cases need"
    NOT_APPLICABLE = "n/a", "the library has no such feature, so the rule does not apply"
    SKIPPED = "skipped", "the cases need the model, a free-threaded host or another machine"
    NOT_RUN = "not yet run", "not yet run on a GPU"
    NO_ADAPTER = "not seen", "only the watch has looked at this library, and saw no breach"
    MODEL_PASSES = "model pass", "passes on the model, which claims nothing"

    def __init__(self, label: str, meaning: str) -> None:
        self.label = label
        self.meaning = meaning


def cases_of(rule: Rule | None, cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.rule == rule]


def find(report: Report, rule: Rule, cases: Sequence[Case]) -> Finding:
    verdicts = [(case, report.verdict(case)) for case in cases_of(rule, cases)]
    seen = {verdict for _, verdict in verdicts}
    if seen & BROKEN or report.confirmed(rule):
        return Finding.BREAKS if rule.level == "MUST" else Finding.LEAVES
    if report.breaches and not report.runs:
        return Finding.NO_ADAPTER
    complete = all(_leaves_no_gap(case, verdict) for case, verdict in verdicts)
    if Verdict.PASS in seen:
        if not complete:
            return Finding.PARTLY
        return Finding.MODEL_PASSES if report.on_model else Finding.KEEPS
    if Verdict.BLOCKED in seen:
        return Finding.BLOCKED
    if Verdict.UNSUPPORTED in seen:
        return Finding.UNSUPPORTED
    if Verdict.NOT_APPLICABLE in seen and complete:
        return Finding.NOT_APPLICABLE
    return Finding.NOT_RUN if None in seen or not seen else Finding.SKIPPED


def rate_of(report: Report, rule: Rule) -> Rate | None:
    """The rate of the rule's likeliest breach, if none of its cases breaks in every run."""
    broken = [case for case in cases_of(rule, report.scope) if report.verdict(case) in BROKEN]
    rates = [rate for case in broken if (rate := report.rate(case))]
    if len(rates) < len(broken):
        return None
    return max(rates, key=lambda rate: rate.broken / rate.runs, default=None)


def found_elsewhere(report: Report, rule: Rule) -> str | None:
    """What showed the rule's breach, if none of its own cases did."""
    breaches = report.confirmed(rule)
    if not breaches or any(report.verdict(case) in BROKEN for case in cases_of(rule, report.scope)):
        return None
    if any(breach.watch for breach in breaches):
        return "watch"
    return "another case" if "cases/" in breaches[0].reproducer else "script"


def is_excused_skip(case: Case, verdict: Verdict | None) -> bool:
    return verdict == Verdict.SKIP and bool(case.flags & (Flag.MODEL_ONLY | Flag.FREE_THREADED))


def _leaves_no_gap(case: Case, verdict: Verdict | None) -> bool:
    return verdict in (Verdict.PASS, Verdict.NOT_APPLICABLE) or is_excused_skip(case, verdict)
