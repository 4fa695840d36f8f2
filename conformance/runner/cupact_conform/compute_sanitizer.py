"""Running a case under NVIDIA's compute-sanitizer, and reading its count of errors."""

import re
import shutil

from .errors import CannotRun

# It faults through the driver alone, so it must be reported whatever the adapter.
CONTROL_CASE = "DRIVER-6.1"
# Contexts are made one at a time, and slowly, so more at once would only outlast cases' patience.
MOST_JOBS = 12
ENVIRONMENT = {"CUPACT_COMPUTE_SANITIZER": "1"}
_OPTIONS = (
    "--target-processes=all",
    # Not `all`: CUDA 13.0's takes a use on a stream newer than the allocation for one before it.
    "--track-stream-ordered-races=use-after-free",
    "--report-api-errors=no",  # Cases make calls fail on purpose,
    "--require-cuda-init=no",  # and some make none.
    "--max-connections=256",  # Each process that runs at once needs one.
    "--print-limit=2",
)
_SUMMARY = re.compile(r"^========= ERROR SUMMARY: (\d+) errors?$", re.MULTILINE)


def command() -> tuple[str, ...]:
    """What goes before a case's command."""
    program = shutil.which("compute-sanitizer")
    if not program:
        raise CannotRun("compute-sanitizer is not on PATH; it comes with the CUDA Toolkit")
    return program, *_OPTIONS


def error_count(output: str) -> int | None:
    """None if it gave no count, as for a process that never entered the driver."""
    summary = _SUMMARY.search(output)
    return int(summary[1]) if summary else None


def reports_control(output: str) -> bool:
    """An error in any other kernel than `fault` does not count."""
    return re.search(r"^=+ +at .*\bfault\b", output, re.MULTILINE) is not None
