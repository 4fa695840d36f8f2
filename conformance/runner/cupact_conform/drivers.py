"""Chooses between the GPU and the model, and makes the environment that selects one."""

import atexit
import ctypes
import functools
import os
import shutil
import tempfile
from pathlib import Path

from . import layout
from .errors import CannotRun

_LIBRARY = "libcuda.so.1"
# A case ends at once, with threads running and nothing freed; some fork. The driver maps memory
# where AddressSanitizer keeps its gap.
_SANITIZER_OPTIONS = {
    "TSAN_OPTIONS": "halt_on_error=1:report_thread_leaks=0:atexit_sleep_ms=0:die_after_fork=0",
    "ASAN_OPTIONS": "detect_leaks=0:protect_shadow_gap=0",
}


def choose(requested: str, own_adapter: bool) -> str:
    """`gpu` or `model`. The model never stands in for a GPU that is there but unusable."""
    if requested == "model":
        return "model"
    if _has_driver_library():
        return "gpu"
    if Path("/proc/driver/nvidia").exists():
        raise CannotRun(f"this machine has NVIDIA's kernel driver, but {_LIBRARY} does not load")
    if requested == "auto" and own_adapter:
        return "model"
    raise CannotRun(
        f"no NVIDIA driver found ({_LIBRARY}); --driver model runs on a model, which claims nothing"
    )


def _has_driver_library() -> bool:
    try:
        ctypes.CDLL(_LIBRARY)
    except OSError:
        return False
    return True


def environment(kind: str) -> dict[str, str]:
    variables = dict(os.environ)
    for name, ours in _SANITIZER_OPTIONS.items():
        variables[name] = _joined(ours, variables.get(name))
    return variables | interposed(kind)


def interposed(kind: str) -> dict[str, str]:
    """The variables that put the interposer in front of that driver."""
    folder = layout.MODEL if kind == "model" else _folder_of_links()
    if not folder:
        return {}
    return {"LD_LIBRARY_PATH": _joined(str(folder), os.environ.get("LD_LIBRARY_PATH"))}


@functools.cache
def _folder_of_links() -> Path | None:
    """It lasts as long as this process. None if the library path leads to an interposer already."""
    if hasattr(ctypes.CDLL(_LIBRARY), "cupact_interposer"):
        return None
    folder = Path(tempfile.mkdtemp(prefix="cupact-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name in _LIBRARY, "libcuda.so":
        (folder / name).symlink_to(layout.SUITE / "interposer" / _LIBRARY)
    (folder / "libcupact_driver.so").symlink_to(_file_of(ctypes.CDLL(_LIBRARY).cuInit))
    return folder


def _file_of(function: object) -> Path:
    info = (ctypes.c_char_p * 4)()  # A Dl_info, which begins with the file's name.
    ctypes.CDLL(None).dladdr(function, info)
    return Path(os.fsdecode(info[0] or b"")).resolve()


def _joined(ours: str, theirs: str | None) -> str:
    return f"{ours}:{theirs}" if theirs else ours
