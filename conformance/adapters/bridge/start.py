"""The process of one case, in the user's interpreter: start.py ADAPTER.

ADAPTER is the module of a built-in adapter, or the absolute path of a file.
"""

import sys

if sys.version_info < (3, 11) or sys.implementation.name != "cpython":
    sys.exit("the suite needs CPython 3.11 or newer, and this is " + sys.version.split()[0])

import ctypes
import sysconfig
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path


def main() -> None:
    here = Path(__file__).resolve().parent
    sys.path.insert(0, str(here))
    # A build tree has the cupact module beside the suite, for one kind of interpreter.
    built = here.parents[2] / "python"
    if (built / f"cupact/_native{EXTENSION_SUFFIXES[0]}").exists():
        sys.path.insert(0, str(built))

    from cupact_bridge import _glue

    free_threaded = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
    bridge = ctypes.PyDLL(str(here / "bridge.so"))
    bridge.cupact_bridge_main(ctypes.py_object(_glue), free_threaded)


if __name__ == "__main__":
    main()
