"""Turns recorded stacks into frames with names, and says whose code each frame is."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from . import symbols

PROGRAM, PYTHON, CUDA, SYSTEM = "the program", "Python", "CUDA", "the system"
_KNOWN_PACKAGES = {
    "torch": "PyTorch",
    "cupy": "CuPy",
    "cupyx": "CuPy",
    "cupy_backends": "CuPy",
    "jax": "JAX",
    "jaxlib": "JAX",
    "jax_plugins": "JAX",
    "triton": "Triton",
    "nvidia": CUDA,
    "cuda_pathfinder": CUDA,
    "_pytest": "pytest",
    "pluggy": "pytest",
}
_PACKAGE = re.compile(r".*/(?:site|dist)-packages/(cuda/\w+|\w+)")
_OWNERS = [
    (re.compile(pattern), owner)
    for pattern, owner in [
        (r"/lib(cuda|cudart|cublas|cudnn|cufft|curand|cusolver|cusparse|nccl)\w*\.so", CUDA),
        (r"/libcupact_(driver|model|watch)\.so|/cupact_watch/|^$", CUDA),
        (r"/(libc|libpthread|libstdc\+\+|libgcc_s|libffi|ld-linux)[-.][^/]*$", SYSTEM),
        (r"/(lib)?python3?[\d.]*t?(\.so[\d.]*)?$|/_cffi_backend\.|^<frozen", PYTHON),
        (r"/lib(torch|c10)\w*\.so|/torchinductor_[^/]*/|^<eval_with_key>", "PyTorch"),
        (r"/libcupact\.so|/cupact/[^/]*\.(so|py)$", "cupact"),
    ]
]
# Further out than this, only the program's own Python lines are kept.
_INNER_LINES = 16
_STANDARD_LIBRARY = re.compile(r"/lib(64)?/python3\.\d+t?/")
# The CUDA runtime is often linked into the code that uses it.
_RUNTIME_FUNCTION = re.compile(r"(__|lib)?cuda(rt|[A-Z])")


@dataclass(frozen=True)
class Frame:
    library: str
    function: str  # Empty if unknown.
    file: str  # The source, or else the binary.
    line: int  # 0 without a source.
    offset: int  # In the binary, or 0 for Python.

    @property
    def is_plumbing(self) -> bool:
        return self.library in (PYTHON, CUDA, SYSTEM)

    def __str__(self) -> str:
        name = PurePath(self.file).name
        place = f"{name}:{self.line}" if self.line else f"{name}+{self.offset:#x}"
        return f"{place} in {self.function}" if self.function else place


def library_named(package: str) -> str:
    """The name that reports give to a Python package."""
    return _KNOWN_PACKAGES.get(package.lower(), package)


def owner_of(file: str) -> str:
    if owner := next((owner for pattern, owner in _OWNERS if pattern.search(file)), None):
        return owner
    if package := _PACKAGE.match(file):
        return library_named(package[1].replace("/", "."))
    if _STANDARD_LIBRARY.search(file):
        return PYTHON
    binary = re.search(r"([^/.]+)[^/]*\.so[\d.]*$", file)
    return binary[1] if binary else PROGRAM


class Namer:
    """Reads each binary once, for all the stacks of a report."""

    def __init__(self, stacks: Iterable[Sequence[list[Any]]]) -> None:
        wanted = defaultdict(set)
        for file, offset, *python in (frame for stack in stacks for frame in stack):
            if not python:
                wanted[file].add(offset)
        self._known = {file: symbols.look_up(file, offsets) for file, offsets in wanted.items()}

    def frames(self, stack: Sequence[list[Any]]) -> tuple[Frame, ...]:
        """Innermost first. The interpreter's own frames give way to Python's."""
        native = [self._native(*frame) for frame in stack if len(frame) == 2]
        python = [
            Frame(owner_of(f[0]), f[2], f[0], f[1], 0)
            for f in stack
            if len(f) == 3 and f[0] != "<shim>"
        ]
        python[_INNER_LINES:] = [f for f in python[_INNER_LINES:] if f.library == PROGRAM]
        if python:
            starts = (i for i, frame in enumerate(native) if "PyEval_EvalFrame" in frame.function)
            native = native[: next(starts, len(native))]
        return *(f for f in native if f.library not in (PYTHON, SYSTEM) and f.file), *python

    def _native(self, binary: str, offset: int) -> Frame:
        function, source, line = self._known[binary].get(offset, ("", "", 0))
        owner = CUDA if _RUNTIME_FUNCTION.match(function) else owner_of(binary)
        return Frame(owner, function, source or binary, line, offset)
