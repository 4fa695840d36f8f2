"""Runs every case against each faulty implementation, to check that the right rules are blamed.

Any rule that one breaks besides its own must be in docs/faults.md, with the reason. An
implementation with an operation out of order must break none. That each breaks its own rule is
catch.py's to check.
"""

import argparse
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import catch
from cupact_conform import adapters, catalog, layout, spec
from cupact_conform.catalog import Case, Flag
from cupact_conform.errors import CannotRun
from cupact_conform.results import BROKEN, Result, Verdict
from cupact_conform.session import Session

OUTAGE = re.compile(r'^OUTAGE\("(.+?)"', re.MULTILINE)
SIDE_EFFECT = re.compile(r"^\| `([\w-]+)` \|([^|\n]+)\|([^|\n]+)\|$", re.MULTILINE)
# Most of a case's time is spent asleep.
CASES_AT_ONCE = 8


def read_side_effects() -> dict[str, set[str]]:
    listed: dict[str, set[str]] = {}
    for name, rules, reason in SIDE_EFFECT.findall(catch.PAGE.read_text()):
        if not reason.strip():
            raise CannotRun(f"{catch.PAGE} gives no reason why {name} breaks {rules.strip()}")
        listed.setdefault(name, set()).update(re.findall(r"[A-Z]+-\d+", rules))
    return listed


def run(name: str, cases: list[Case]) -> list[Result]:
    results: list[Result] = []
    session = Session(adapters.resolve(f"faulty/{name}", None), "model")
    session.run([(case, 1) for case in cases], CASES_AT_ONCE, results.append)
    return results


def check(name: str, results: list[Result], own: str | None, listed: set[str]) -> list[str]:
    broken = {r.case.rule.id: r for r in results if r.case.rule and r.verdict in BROKEN}
    blocked = sum(result.verdict == Verdict.BLOCKED for result in results)
    print(f"{name} breaks {', '.join(broken) or 'no rule'}, and blocks {blocked} cases", flush=True)
    problems = [
        f"{name} is blamed for {rule}, in {result.case.id}: {'; '.join(result.remarks)}"
        for rule, result in broken.items()
        if rule != own and rule not in listed
    ]
    if not own and not blocked:
        problems.append(f"{name} blocks no case")
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", type=str.upper, help="such as PACK-4 (default: all)")
    parser.add_argument("-j", type=int, default=4, dest="jobs", metavar="N", help="faults at once")
    parser.add_argument("--stress", action="store_true", help="also run the stress cases")
    chosen = parser.parse_args()

    trials, _ = catch.read_trials()
    own: dict[str, str | None] = {
        trial.name: trial.case.id.partition(".")[0]
        for trial in trials
        if not catch.obstacle(trial, "model", None)
    }
    own |= dict.fromkeys(OUTAGE.findall((catch.HERE / "outage.c").read_text()))
    listed = read_side_effects()
    if unknown := listed.keys() - {trial.name for trial in trials}:
        raise CannotRun(f"{catch.PAGE} has {', '.join(sorted(unknown))}, which is no fault")
    if unknown := set(chosen.names) - {name.upper() for name in own}:
        raise CannotRun(f"no faulty implementation here is named {', '.join(sorted(unknown))}")
    names = [name for name in own if name.upper() in chosen.names or not chosen.names]
    every_case = catalog.list_cases(spec.read_rules(layout.SPEC))
    left_out = Flag.FREE_THREADED if chosen.stress else Flag.FREE_THREADED | Flag.STRESS
    cases = [case for case in every_case if case.rule and not case.flags & left_out]

    problems = []
    with ThreadPoolExecutor(chosen.jobs) as pool:
        for name, results in zip(names, pool.map(lambda n: run(n, cases), names), strict=True):
            problems += check(name, results, own[name], listed.get(name, set()))
    print(*problems, f"{len(problems)} problems with {len(names)} implementations", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CannotRun as cause:
        sys.exit(str(cause))
