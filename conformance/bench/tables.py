"""A run's figures as Markdown tables."""

from collections.abc import Iterable, Iterator

from record import Figure, Machine, Outcome

HEAD = "| Work | By | Median | Spread | Ratio | Overhead |\n|---|---|--:|--:|--:|--:|"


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
    ]


def rows(title: str, outcome: Outcome) -> Iterator[str]:
    for step, figures in outcome["figures"].items():
        work = f"{title}: {step}" if step else title
        for name, figure in figures.items():
            yield row([work, name, *_cells(figure, outcome["unit"])])
            work = ""


def machine(facts: Machine) -> str:
    python = f"{'free-threaded ' if facts['free_threaded'] else ''}Python {facts['python']}"
    versions = ", ".join(f"{name} {version}" for name, version in facts["versions"].items())
    device = f"{facts['gpu']}, driver {facts['driver']}"
    if facts["model"]:
        device = (
            "THE MODEL of the driver, not a GPU, with counts cut short: the figures mean nothing"
        )
    return f"{device}; {facts['cores']} cores of {facts['cpu']}; {python}, {versions}."
