"""Runs the command with the watch in place, and stands in for it towards signals."""

import ctypes
import os
import resource
import signal
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from cupact_conform import drivers, layout
from cupact_conform.errors import CannotRun

_LIBRARY = layout.SUITE / "libcupact_watch.so"
_PACKAGE = Path(__file__).parent
_FORWARDED = {
    getattr(signal, f"SIG{name}") for name in ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2")
}
_SECONDS_BETWEEN_LOOKS = 0.25
_PR_SET_PDEATHSIG = 1


def environment(kind: str, folder: Path) -> dict[str, str]:
    """Only `folder` is written to. Python finds the hooks there, and nothing else of ours."""
    site = folder / "python"
    site.mkdir()
    (site / "cupact_watch").symlink_to(_PACKAGE)
    (site / "sitecustomize.py").symlink_to(_PACKAGE / "inside/sitecustomize.py")
    paths = [str(site), *filter(None, [os.environ.get("PYTHONPATH")])]
    if outer := os.environ.get("CUPACT_WATCH_FOLDER"):
        # Under another watch, the hooks must still be loaded only once.
        paths = [
            path for path in os.pathsep.join(paths).split(os.pathsep) if path != f"{outer}/python"
        ]
    ours = {
        "CUPACT_INTERPOSER_CLIENT": str(_LIBRARY),
        "CUPACT_WATCH_FOLDER": str(folder),
        "PYTHONPATH": os.pathsep.join(paths),
    }
    # A profiler's own value wins.
    return {
        "CUDA_INJECTION64_PATH": str(_LIBRARY),
        **os.environ,
        **drivers.interposed(kind),
        **ours,
    }


def _start(
    command: Sequence[str], variables: dict[str, str], mask: Iterable[int]
) -> subprocess.Popen[bytes]:
    def prepare() -> None:
        # SIGKILL cannot be forwarded, and whoever sends it to the watch means the command too.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        return subprocess.Popen(command, env=variables, close_fds=False, preexec_fn=prepare)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CannotRun(f"cannot run {command[0]!r}: {cause}") from error


def run(command: Sequence[str], variables: dict[str, str], meanwhile: Callable[[], None]) -> int:
    """Returns the exit status, or the negated signal that ended the command."""
    awaited = _FORWARDED | {signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    child = _start(command, variables, mask)
    while True:
        sent = signal.sigtimedwait(awaited, _SECONDS_BETWEEN_LOOKS)
        # The terminal, whose signals have a positive code, reaches the command by itself.
        if sent and sent.si_signo in _FORWARDED and sent.si_code <= 0 and sent.si_pid != child.pid:
            child.send_signal(sent.si_signo)
        if child.poll() is not None:
            return child.returncode
        meanwhile()


def end_by_signal(number: int) -> None:
    """So that a shell sees the same end as it would without the watch."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
