"""What a run finds, as it is stored in JSON."""

from typing import NotRequired, TypedDict

FORMAT = 2
UNKNOWN = "unknown"
BARE = "bare driver, from C"
FLOOR = "bare driver, from Python"
FROM_C, FROM_PYTHON = "cupact, from C", "cupact, from Python"
ADDRESSES = "cupact, with plain addresses"
BORROWED = "cupact, borrowed"
WATCH = "cupact-watch"
IN_TURN = "cupact, 16 arrays in turn"
# Ends the name of a contestant's twin in the build of --against.
OTHER_BUILD = " (other build)"
# The steps of real work. The peak is in MiB, whatever its contest's unit.
TIME, PEAK = "time", "peak memory"


class Figure(TypedDict):
    """Medians over the rounds. Ratio and overhead compare each round with its own baseline."""

    median: float
    spread: NotRequired[float]
    ratio: NotRequired[float]
    overhead: NotRequired[float]
    # The ratio to its twin in the other build, also round by round.
    against: NotRequired[float]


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
    commit: str
    # The other build's commit, or empty if there was none.
    against: str
    note: str
    machine: Machine
    seconds: float
    # By title.
    contests: dict[str, Outcome]
