"""Names the function, and where it can the line, of an address in a library."""

import bisect
import mmap
import re
import shutil
import struct
import subprocess
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
_SYMBOL_TABLES, _FUNCTION = (2, 11), 2


def look_up(library: str, returns: Collection[int]) -> dict[int, tuple[str, str, int]]:
    """The function, source file and line of the call before each return address, where known."""
    addresses = sorted(address - 1 for address in returns)
    try:
        with Path(library).open("rb") as file:
            image = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with image:
            names, has_lines = _read_elf(image, addresses)
    except (OSError, ValueError, IndexError, struct.error):
        return {}
    lines = (
        _run("addr2line", ["--inlines", "-a", "-e", library], map(hex, addresses))
        if has_lines
        else []
    )
    sources = _outermost_sources(lines)
    return {
        address + 1: (name, *sources.get(address, ("", 0)))
        for address, name in zip(addresses, demangle(names), strict=True)
    }


def demangle(names: Sequence[str]) -> Sequence[str]:
    readable = _run("c++filt", ["--no-params"], names)
    return [_from_cython(name) for name in (readable if len(readable) == len(names) else names)]


def _from_cython(symbol: str) -> str:
    """`__pyx_pw_4cupy_6random_23seed` is `cupy.random.seed`. Its last number is a serial one."""
    start = re.match(r"__pyx_(pw|pf|f)_(?=\d)", symbol)
    if not start:
        return symbol
    scopes, rest = [], symbol[start.end() :]
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        if rest[end : end + 1] != "_":
            break
        scopes.append(rest[length.end() : end])
        rest = rest[end + 1 :]
    return ".".join([*scopes, rest.lstrip("0123456789")])


def _read_elf(image: mmap.mmap, addresses: list[int]) -> tuple[list[str], bool]:
    """addr2line would name the nearest symbol, which in a stripped library is another function."""
    (table,), (count, names_index) = (
        struct.unpack_from("<Q", image, 40),
        struct.unpack_from("<HH", image, 60),
    )
    sections = [_SECTION.unpack_from(image, table + i * _SECTION.size) for i in range(count)]

    def text(section: int, offset: int) -> str:
        start = sections[section][4] + offset
        return image[start : image.find(b"\0", start)].decode(errors="replace")

    names = [""] * len(addresses)
    for _, kind, _, _, offset, size, strings, *_ in sections:
        if kind not in _SYMBOL_TABLES:
            continue
        for name, info, _, _, start, length in _SYMBOL.iter_unpack(image[offset : offset + size]):
            index = bisect.bisect_left(addresses, start)
            while (
                index < len(addresses)
                and addresses[index] < start + length
                and info & 15 == _FUNCTION
            ):
                # What follows a dot, such as `.cold`, changes from one build to the next.
                names[index] = text(strings, name).partition(".")[0]
                index += 1
    return names, any(text(names_index, section[0]) == ".debug_line" for section in sections)


def _outermost_sources(lines: list[str]) -> dict[int, tuple[str, int]]:
    """After each address come the lines of its inlined calls, and last that of the function."""
    sources, address = {}, 0
    for line in lines:
        file, _, number = line.partition(" (")[0].rpartition(":")
        if line.startswith("0x"):
            address = int(line, 16)
        elif number.isdecimal() and int(number):
            sources[address] = file, int(number)
    return sources


def _run(tool: str, options: list[str], lines: Iterable[str]) -> list[str]:
    """Nothing, where binutils is not installed."""
    if not shutil.which(tool):
        return []
    given = "".join(f"{line}\n" for line in lines)
    done = subprocess.run([tool, *options], input=given, capture_output=True, errors="replace")
    return done.stdout.splitlines()
