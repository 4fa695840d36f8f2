"""What a run finds, as it is stored in JSON."""

from typing import NotRequired, TypedDict

BARE = "bare driver, from C"


class Figure(TypedDict):
    """Medians over the rounds. Ratio and overhead compare each round with its own baseline."""

    median: float
    spread: NotRequired[float]
    ratio: NotRequired[float]
    overhead: NotRequired[float]


class Outcome(TypedDict):
    section: str
    unit: str
    rounds: int
    seconds: float
    # By step, then by contestant.
    figures: dict[str, dict[str, Figure]]
    # By contestant, with the reason.
    absent: dict[str, str]
    failed: dict[str, str]


class Machine(TypedDict):
    model: bool
    gpu: str
    driver: str
    cpu: str
    cores: int
    python: str
    free_threaded: bool
    versions: dict[str, str]


class Run(TypedDict):
    format: int
    machine: Machine
    seconds: float
    # By title.
    contests: dict[str, Outcome]
