"""Runs each faulty implementation against the case that docs/faults.md says catches it."""

import argparse
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from cupact_conform import adapters, catalog, layout, spec
from cupact_conform.catalog import Case, Flag
from cupact_conform.errors import CannotRun
from cupact_conform.results import BROKEN, Result
from cupact_conform.session import Session

HERE = Path(__file__).resolve().parent
IN_PYTHON = HERE / "cupact_faulty"
PAGE = HERE.parents[2] / "docs/faults.md"
BUILT_MODULE = layout.BRIDGE.parents[2] / "python/cupact"
ROW = re.compile(r"^\| `([\w-]+)` \|(.*?)\| (\S+) \|(.*?)\|.*\|$", re.MULTILINE)
DECLARATION = re.compile(r'^FAULT(?:\(| = \()\s*"(.+?)",\s+"(.+)"', re.MULTILINE)
STRESS_PERCENT = 95
# A catch that took this long was spent asleep, until the case lost patience.
SLEEPY_SECONDS = 3.5
SLEEPERS_AT_ONCE = 120


@dataclass
class Trial:
    name: str
    mistake: str
    case: Case
    results: list[Result] = field(default_factory=list)

    @property
    def is_stress(self) -> bool:
        return Flag.STRESS in self.case.flags

    @property
    def kind(self) -> str:
        kind = "stress" if self.is_stress else "forced"
        return f"{kind}, model only" if Flag.MODEL_ONLY in self.case.flags else kind

    @property
    def catches(self) -> int:
        return sum(result.verdict in BROKEN for result in self.results)

    @property
    def is_caught(self) -> bool:
        needed = STRESS_PERCENT if self.is_stress else 100
        return 100 * self.catches >= needed * len(self.results)

    def row(self) -> str:
        verdicts = ", ".join(name for name, _ in Counter(r.verdict for r in self.results).items())
        cells = self.mistake, self.case.id, self.kind, f"{self.catches}/{len(self.results)}"
        return f"| `{self.name}` | {' | '.join(cells)} | {verdicts} |"


def read_trials() -> tuple[list[Trial], list[str]]:
    """The page's rows, and where they disagree with the sources or the policy."""
    rules = spec.read_rules(layout.SPEC)
    cases = {case.id: case for case in catalog.list_cases(rules)}
    sources = (file.read_text() for file in [*HERE.glob("*.c"), *IN_PYTHON.glob("*.py")])
    mistakes = dict(DECLARATION.findall("\n".join(sources)))
    trials, problems = [], []
    for name, mistake, number, kind in ROW.findall(PAGE.read_text()):
        rule = number.partition(".")[0]
        if name not in mistakes or number not in cases or not f"{name}-".startswith(f"{rule}-"):
            raise CannotRun(f"{PAGE}: {name} must be a fault, and {number} a case of its rule")
        trials.append(trial := Trial(name, mistakes.pop(name), cases[number]))
        if (mistake.strip(), kind.strip()) != (trial.mistake, trial.kind):
            problems.append(f"{PAGE} is out of date for {name}; --write renews it")
    problems += [f"{PAGE} has no row for {name}" for name in mistakes]
    names = {trial.name for trial in trials}
    problems += [
        f"{rule.id} has no faulty implementation" for rule in rules if rule.id not in names
    ]
    return trials, problems


def measure(trials: list[Trial], chosen: argparse.Namespace) -> None:
    def open_session(trial: Trial) -> Session:
        python = chosen.python if Flag.FREE_THREADED in trial.case.flags else None
        return Session(adapters.resolve(f"faulty/{trial.name}", python), chosen.driver)

    def run(trial: Trial, seed: int) -> None:
        sessions[trial.name].run([(trial.case, seed)], 1, trial.results.append)

    def run_all(some: list[Trial], seeds: range, jobs: int) -> None:
        with ThreadPoolExecutor(jobs) as pool:
            for done in [pool.submit(run, trial, seed) for seed in seeds for trial in some]:
                done.result()

    with ThreadPoolExecutor(chosen.jobs) as pool:
        sessions = dict(zip((t.name for t in trials), pool.map(open_session, trials), strict=True))
    forced = [trial for trial in trials if not trial.is_stress]
    run_all(forced, range(1), 3 * chosen.jobs)
    sleepy = [trial for trial in forced if trial.results[0].seconds > SLEEPY_SECONDS]
    run_all(sleepy, range(1, chosen.runs), SLEEPERS_AT_ONCE)
    run_all([trial for trial in forced if trial not in sleepy], range(1, chosen.runs), chosen.jobs)
    # A race needs the cores to itself.
    run_all([trial for trial in trials if trial.is_stress], range(chosen.stress_runs), 1)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", type=str.upper, help="such as PACK-5 (default: all)")
    add("--driver", choices=["model", "gpu"], default="model")
    add("--python", metavar="EXE", help="a free-threaded interpreter with cupact, for HOST-5")
    add("--runs", type=int, default=20, metavar="N", help="of a forced case")
    add("--stress-runs", type=int, default=40, metavar="N", help="of a stress case")
    add("-j", type=int, default=6, dest="jobs", metavar="N", help="how many cases run at once")
    add("--write", action="store_true", help="put the results in the page")
    chosen = parser.parse_args()
    if min(chosen.runs, chosen.stress_runs, chosen.jobs) < 1:
        parser.error("each N must be above 0")
    return chosen


def obstacle(trial: Trial, driver: str, python: str | None) -> str | None:
    if Flag.MODEL_ONLY in trial.case.flags and driver != "model":
        return "it needs the model"
    if Flag.FREE_THREADED in trial.case.flags:
        return None if python else "it needs a free-threaded --python"
    is_in_python = (IN_PYTHON / f"{trial.name.lower().replace('-', '_')}.py").exists()
    if is_in_python and not (BUILT_MODULE / f"_native{EXTENSION_SUFFIXES[0]}").exists():
        return "it needs cupact's module, built for this interpreter"
    return None


def main() -> int:
    chosen = parse()
    trials, problems = read_trials()
    if unknown := set(chosen.names) - {trial.name.upper() for trial in trials}:
        raise CannotRun(f"no faulty implementation is named {', '.join(sorted(unknown))}")
    trials = [trial for trial in trials if trial.name.upper() in chosen.names or not chosen.names]
    obstacles = {trial.name: obstacle(trial, chosen.driver, chosen.python) for trial in trials}
    ready = [trial for trial in trials if not obstacles[trial.name]]
    measure(ready, chosen)
    for trial in trials:
        print(trial.row() if trial.results else f"{trial.name} not run: {obstacles[trial.name]}")
    if chosen.write:
        rows = {trial.name: trial.row() for trial in ready}
        PAGE.write_text(ROW.sub(lambda row: rows.get(row[1], row[0]), PAGE.read_text()))
        problems = read_trials()[1]
    for trial in ready:
        if not trial.is_caught:
            miss = next(result for result in trial.results if result.verdict not in BROKEN)
            problems.append(f"{trial.case.id} missed {trial.name}: {miss.verdict} {miss.detail}")
    caught = sum(trial.is_caught for trial in ready)
    print(*problems, f"{caught} of {len(ready)} caught on the {chosen.driver}", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CannotRun as cause:
        sys.exit(str(cause))
