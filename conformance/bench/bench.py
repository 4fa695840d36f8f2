"""Times cupact against the bare driver and against whichever peers are installed."""

import argparse
import sys
import warnings
from itertools import chain
from pathlib import Path

from contestants import CONTESTANTS
from native import Native
from timing import measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder that has the Python module")
    parser.add_argument("--only", default="", help="a part of the titles to time")
    parser.add_argument(
        "--rounds", type=int, default=sys.maxsize, help="at most so many; 2 or more"
    )
    options = parser.parse_args()
    sys.path.insert(0, str(options.build.resolve() / "python"))
    warnings.simplefilter("ignore", DeprecationWarning)

    import contests
    import cupact

    native = Native(options.build.resolve())
    contestants = {}
    for name, contestant in CONTESTANTS.items():
        with contests.leaving_out(name):
            contestants[name] = contestant()

    def settle() -> None:
        native.settle()
        cupact.drain()

    print(f"Python {sys.version.split()[0]}{sys.abiflags}, driver {cupact.driver_version()}\n")
    print("| Work | By | µs | Spread | Ratio | Overhead |\n|---|---|--:|--:|--:|--:|")
    everything = chain(
        contests.from_c(native), contests.from_python(native, contestants), [contests.imports()]
    )
    for contest in everything:
        if options.only.lower() not in contest.title.lower():
            continue
        figures = measure(contest, max(2, min(contest.rounds, options.rounds)), settle)
        for row, (name, figure) in enumerate(figures.items()):
            cells = f"{figure.microseconds:.2f} | {figure.spread:.2f} | "
            cells += f"{figure.ratio:.2f} | {figure.overhead:+.2f}" if row else "|"
            print(f"| {'' if row else contest.title} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
