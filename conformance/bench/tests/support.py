import subprocess
import sys
from pathlib import Path

BENCH = Path(__file__).resolve().parents[1]


def run(script, *args):
    command = [sys.executable, "-B", BENCH / script, *args]
    return subprocess.run(command, capture_output=True, text=True, check=False)
