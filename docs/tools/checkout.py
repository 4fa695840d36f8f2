"""What the manual and the README take from the source tree. None of it needs a build."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import libraries
from cupact_conform import spec, stored
from cupact_conform.catalog import Case, Flag
from cupact_conform.errors import CannotRun
from cupact_conform.findings import Report
from cupact_conform.spec import Rule

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "conformance/results"
_CASE = re.compile(r'^CASE\(\s*"([^"]+)",([^,]+),((?:\s*"(?:[^"\\]|\\.)*")+)\s*\)', re.MULTILINE)
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')


@dataclass(frozen=True)
class Checkout:
    rules: list[Rule]
    cases: list[Case]
    case_places: dict[Case, tuple[str, int]]
    reports: list[Report]


def read(results: Path = RESULTS) -> Checkout:
    rules = spec.read_rules(ROOT / "spec")
    case_places = _cases(rules)
    cases = sorted(case_places, key=lambda case: [int(n) for n in re.findall(r"\d+", case.id)])
    reports = stored.read_all(sorted(results.glob("*.json")), rules, cases)
    for report in reports:
        if report.on_model:
            raise CannotRun(f"{results / report.name}.json ran on the model; store only GPU runs")
    reports = libraries.published(reports, results, rules, cases)
    return Checkout(rules, stored.with_former_cases(cases, reports), case_places, reports)


def citations() -> dict[str, dict[str, list[int]]]:
    """For each rule's number, the product's files that cite it, each with the lines."""
    found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for file in sorted((ROOT / "src").rglob("*")):
        if file.suffix in {".c", ".h", ".py"} and not file.is_relative_to(ROOT / "src/tests"):
            for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
                for rule in set(re.findall(r"\b[A-Z]+-\d+", line)):
                    found[rule][str(file.relative_to(ROOT))].append(number)
    return found


def _cases(rules: list[Rule]) -> dict[Case, tuple[str, int]]:
    by_id = {rule.id: rule for rule in rules}
    found = {}
    for file in (ROOT / "conformance/cases").glob("*.c"):
        text = file.read_text(encoding="utf-8")
        for match in _CASE.finditer(text):
            number, flags, strings = match.groups()
            title = re.sub(r"\\(.)", r"\1", "".join(_STRING.findall(strings)))
            marks = Flag(sum(flag for flag in Flag if str(flag.name) in flags))
            case = Case(number, title, marks, by_id.get(number.partition(".")[0]))
            found[case] = str(file.relative_to(ROOT)), text.count("\n", 0, match.start()) + 1
    return found
