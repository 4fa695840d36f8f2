"""Runs SCRIPT ARGUMENT..., or gives CTest's skip code where PyTorch has no GPU."""

import importlib.util
import runpy
import sys

SKIP = 77

if (
    not importlib.util.find_spec("torch")
    or not importlib.import_module("torch").cuda.is_available()
):
    print("This example needs PyTorch and a GPU.")
    sys.exit(SKIP)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
