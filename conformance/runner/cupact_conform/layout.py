"""Where the suite's files are, and what their build recorded."""

import json
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel has the suite inside this package; CMake puts this package inside the suite.
SUITE = _PACKAGE / "lib/cupact" if (_PACKAGE / "lib").is_dir() else _PACKAGE.parent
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
