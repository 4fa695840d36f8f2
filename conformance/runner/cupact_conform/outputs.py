"""The files that a run writes."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from .errors import CannotRun


def check(outputs: Mapping[str, Path], inputs: Iterable[Path]) -> None:
    """Refuses now what would lose a run at its end, or overwrite another of its files."""
    taken = {_identity(file): "an input" for file in inputs}
    for option, file in outputs.items():
        if file.is_dir():
            raise CannotRun(f"{option}: {str(file)!r} is a folder")
        if not file.parent.is_dir():
            raise CannotRun(f"{option}: there is no folder {str(file.parent)!r}")
        if file.exists() and not file.is_file():
            continue  # Opening a pipe would end its reader's input.
        if other := taken.get(_identity(file)):
            raise CannotRun(f"{option} would overwrite {str(file)!r}, which is {other}")
        taken[_identity(file)] = f"also the file of {option}"
        try:
            _try_writing(file)
        except OSError as error:
            raise CannotRun(f"{option}: cannot write {str(file)!r}: {error.strerror}") from error


def write_all(writers: Iterable[tuple[Path | None, Callable[[Path], None]]]) -> None:
    """A file that fails, as on a full disk, costs no other."""
    failures = []
    for file, write in writers:
        try:
            if file:
                write(file)
        except OSError as error:
            failures.append(f"cannot write {str(file)!r}: {error.strerror}")
    if failures:
        raise CannotRun("; ".join(failures))


def _identity(file: Path) -> object:
    if not file.exists():
        return os.path.realpath(file)
    status = file.stat()
    return status.st_dev, status.st_ino


def _try_writing(file: Path) -> None:
    is_new = not file.exists()
    file.open("a").close()
    if is_new:
        file.resolve().unlink()
