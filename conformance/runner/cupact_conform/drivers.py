"""Chooses between the GPU and the model, and makes the environment that selects one."""

import ctypes
import os
import sys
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
    if kind == "model":
        variables["LD_LIBRARY_PATH"] = _joined(str(layout.MODEL), variables.get("LD_LIBRARY_PATH"))
    return variables


def _joined(ours: str, theirs: str | None) -> str:
    return f"{ours}:{theirs}" if theirs else ours


def find_cupti(driver_major: int) -> Path | None:
    """One that this driver can serve: from the build's toolkit, NVIDIA's wheels or CUDA_HOME."""
    built_with = Path(layout.build_fact("cuda_include")).parent
    wheel_folders = [built_with.parent, *(Path(entry, "nvidia") for entry in sys.path)]
    wheels = [folder / name for folder in wheel_folders for name in ("cu13", "cuda_cupti")]
    roots = [built_with, *wheels, Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))]
    files = (
        root / folder / f"libcupti.so.{major}"
        for major in range(driver_major, 11, -1)
        for root in roots
        for folder in ("lib64", "lib", "extras/CUPTI/lib64")
    )
    return next((file for file in files if file.exists()), None)
