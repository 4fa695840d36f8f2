"""Says where the threads of a hung or crashed case stood."""

import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

from .process import Outcome

# The driver's own frames have no names, but for the one that was called.
_IN_SET_UP = re.compile(r":\n  \w*ioctl .*\n(?:  \? .*\n)*  (?:cuInit|cuDevicePrimaryCtxRetain) ")


def show_driver_set_up(lines: list[str]) -> bool:
    """Whether a thread waits for the kernel, which sets up one process's context at a time."""
    return _IN_SET_UP.search("\n".join(lines)) is not None


def describe(outcome: Outcome) -> list[str]:
    """Threads with equal stacks are shown once."""
    names = {thread: name.strip() for thread, name in outcome.fields("thread")}
    stacks = dict.fromkeys(names, "") | dict(outcome.fields("stack"))
    threads_at = defaultdict(list)
    for thread, stack in stacks.items():
        threads_at[stack].append(f"{thread} ({names[thread]})" if thread in names else thread)
    lines = []
    for stack, threads in threads_at.items():
        frames = _frames(stack) or ["no stack: it takes no signals"]
        lines += [f"thread {', '.join(threads)}:", *(f"  {frame}" for frame in frames)]
    return lines


def _frames(stack: str) -> list[str]:
    frames = [line.split("\t", 2) for line in stack.splitlines() if line.count("\t") >= 2]
    known = {
        file: _look_up(file, [address for address, _, other in frames if other == file])
        for file in {file for _, _, file in frames}
    }
    lines = []
    for address, exported, file in frames:
        function, source = known[file].get(address, ("??", "??"))
        if source.startswith("??"):
            # With no debug information, addr2line guesses the exported name before the address.
            lines.append(f"{exported or '?'} ({Path(file).name}+{address})")
        else:
            lines.append(f"{function} ({Path(source.partition(' (')[0]).name})")
    return lines


def _look_up(file: str, addresses: list[str]) -> dict[str, tuple[str, str]]:
    """The function and the source line of each address, where binutils is installed."""
    if not shutil.which("addr2line"):
        return {}
    command = ["addr2line", "--functions", "--demangle", f"--exe={file}", *addresses]
    lines = subprocess.run(command, capture_output=True, errors="replace").stdout.splitlines()
    return dict(zip(addresses, zip(lines[::2], lines[1::2], strict=False), strict=False))
