"""cupact-conform."""

import argparse
import io
import os
import shutil
import signal
import sys
from collections.abc import Sequence

from . import catalog, console, layout, options, spec
from .compare import compare
from .errors import CannotRun
from .run import Run


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An implementation may say anything.
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        status = _conform(options.parse(arguments))
        sys.stdout.flush()
    except BrokenPipeError:
        # Whoever was reading has had enough. Python would flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (CannotRun, OSError) as cause:
        print(f"{options.PROGRAM}:", *str(cause).splitlines(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"\n{options.PROGRAM}: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    return status


def _conform(chosen: argparse.Namespace) -> int:
    if chosen.include_dir:
        print(layout.INCLUDE)
        return 0
    all_cases = catalog.list_cases(spec.read_rules(layout.SPEC))
    if chosen.compare:
        compare(chosen, all_cases)
        return 0
    cases = catalog.select(all_cases, chosen.ids, chosen.profile)
    if chosen.list:
        print(*map(console.list_line, cases), sep="\n")
        return 0
    return Run(chosen, all_cases, _program()).check(cases)


def _program() -> str:
    """A way to start this same program again."""
    started_as = sys.argv[0]
    is_on_path = shutil.which(options.PROGRAM) == started_as
    return options.PROGRAM if is_on_path or started_as.endswith(".py") else started_as


if __name__ == "__main__":
    sys.exit(main())
