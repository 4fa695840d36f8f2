"""Prints forms.inc, the interposer's table, from cuda.h: make_table.py CUDA_INCLUDE_DIR"""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator

_HEADING = """\
/* Every version and per-thread form of every driver call, as make_table.py prints them.
 * FORM(name, suffix of the exported symbol, version, number of parameters, their roles) */
#define TABLE_VERSION {}"""
_ROLES = {
    "CUgraph": "g",
    "CUgraphExec": "x",
    "CUgraphNode": "n",
    "CUstream": "s",
    "CUevent": "e",
    "CUdeviceptr": "p",
    "CUdeviceptr_v2": "p",
}
# These do not travel as one word, so their calls go straight to the driver.
_NOT_A_WORD = {"float", "CUipcMemHandle", "CUipcEventHandle"}


def _role(parameter: str) -> str:
    kind, *rest = re.findall(r"\w+|\*", parameter)
    if kind in _NOT_A_WORD and "*" not in rest:
        return "!"
    role = _ROLES.get(kind, ".")
    return {0: role, 1: role.upper()}.get(rest.count("*"), ".")


def _parameters(text: str) -> list[str]:
    return [] if text.strip() == "void" else text.split(",")


def _family(name: str) -> tuple[str, bool]:
    return name.split("_")[0], name.endswith(("_ptsz", "_ptds"))


def _rows(header: str) -> Iterator[str]:
    """A call's exported symbols and its typedefs both come in the order of their versions."""
    versions = defaultdict(list)
    for name, version, text in re.findall(r"\*\s*PFN_(cu\w+?_v(\d+)\w*)\)\s*\(([^)]*)\)", header):
        versions[_family(name)].append((int(version), len(_parameters(text))))
    for known in versions.values():
        known.sort(reverse=True)
    for symbol, text in sorted(set(re.findall(r"CUresult\s+(cu\w+)\s*\(([^)]*)\)", header))):
        roles = "".join(map(_role, _parameters(text)))
        version, count = versions[_family(symbol)].pop()
        if count != len(roles):
            raise ValueError(f"{symbol} does not match the typedef of version {version}")
        name = _family(symbol)[0]
        if "!" not in roles:
            yield f'FORM({name}, {symbol.removeprefix(name)}, {version}, {count}, "{roles}")'


def table(include_dir: str) -> str:
    header = subprocess.run(
        ["cc", "-E", "-P", "-D__CUDA_API_VERSION_INTERNAL", "-I", include_dir, "-"],
        input="#include <cudaTypedefs.h>\nCUDA_VERSION",
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    return "\n".join([_HEADING.format(header.split()[-1]), *sorted(_rows(header)), ""])


if __name__ == "__main__":
    print(table(sys.argv[1]), end="")
