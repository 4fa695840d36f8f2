"""Where the suite's files are, and what their build recorded."""

import json
from pathlib import Path

from . import __path__ as _package_folders

# pip puts the suite inside this package, which has a second folder if it is editable.
# CMake puts this package inside the suite.
_FROM_PIP = (Path(folder, "lib/cupact").resolve() for folder in _package_folders)
SUITE = next(filter(Path.is_dir, _FROM_PIP), Path(__file__).resolve().parents[1])
RUN_CASE = SUITE / "run-case"
MODEL = SUITE / "model"
ADAPTERS = SUITE / "adapters"
FAULTY = SUITE / "faulty.so"
BRIDGE = SUITE / "bridge"
SPEC = SUITE / "spec"
INCLUDE = SUITE.parents[1] / "include"


def build_fact(name: str) -> str:
    """`version`, or `cuda_include`: the folder of the cuda.h that the suite was built with."""
    return str(json.loads((SUITE / "build.json").read_text(encoding="utf-8"))[name])
