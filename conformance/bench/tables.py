"""A run's figures as Markdown tables."""

from collections.abc import Iterable, Iterator

from record import BARE, FROM_C, FROM_PYTHON, PEAK, Figure, Outcome, Run

HEAD = """| Work | By | Median | Spread | Ratio | Overhead | ÷ other build |
|---|---|--:|--:|--:|--:|--:|"""


def row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def number(value: float, sign: str = "") -> str:
    digits = 0 if abs(value) >= 100 else 2 if abs(value) >= 0.1 else 3
    return f"{value:{sign},.{digits}f}"


def _cells(figure: Figure, unit: str) -> list[str]:
    return [
        f"{number(figure['median'])} {unit}",
        number(figure["spread"]) if "spread" in figure else "",
        number(figure["ratio"]) if "ratio" in figure else "",
        number(figure["overhead"], "+") if "overhead" in figure else "",
        number(figure["against"]) if "against" in figure else "",
    ]


def rows(title: str, outcome: Outcome) -> Iterator[str]:
    for step, figures in outcome["figures"].items():
        work = f"{title}: {step}" if step else title
        unit = "MiB" if step == PEAK else outcome["unit"]
        for name, figure in figures.items():
            yield row([work, name, *_cells(figure, unit)])
            work = ""


def _contests(run: Run, section: str) -> dict[str, Outcome]:
    return {title: one for title, one in run["contests"].items() if one["section"] == section}


def full(run: Run, *sections: str) -> str:
    contests = (pair for section in sections for pair in _contests(run, section).items())
    return "\n".join([HEAD, *(line for pair in contests for line in rows(*pair))])


def _brief(figure: Figure | None) -> str:
    if not figure:
        return ""
    ratio = f" ({figure['ratio']:,.1f}x)" if "ratio" in figure else ""
    return number(figure["median"]) + ratio


def operations(run: Run) -> str:
    """All have the same contestants, so each has a column."""
    names = BARE, FROM_C, FROM_PYTHON
    lines = [row(["Objects", "Step", "Bare driver", *names[1:]]), "|---|---|--:|--:|--:|"]
    for title, outcome in _contests(run, "Operations").items():
        for index, (step, figures) in enumerate(outcome["figures"].items()):
            cells = (_brief(figures.get(name)) for name in names)
            lines.append(row(["" if index else title, step, *cells]))
    return "\n".join(lines)


def failures(run: Run) -> list[str]:
    return [
        f"FAILED {title}, {name}: {reason}"
        for title, outcome in run["contests"].items()
        for name, reason in outcome["failed"].items()
    ]


def stamp(run: Run) -> str:
    facts = run["machine"]
    python = f"{'free-threaded ' if facts['free_threaded'] else ''}Python {facts['python']}"
    versions = ", ".join(f"{name} {version}" for name, version in facts["versions"].items())
    device = f"{facts['gpu']}, driver {facts['driver']}"
    if facts["model"]:
        device = (
            "THE MODEL of the driver, not a GPU, with counts cut short: the figures mean nothing"
        )
    other = f" The other build is commit {run['against']}." if run["against"] else ""
    return (
        f"{device}; {facts['cores']} cores of {facts['cpu']}; {python}, {versions}. "
        f"cupact is at commit {run['commit']}.{other} {run['note']}"
    ).strip()
