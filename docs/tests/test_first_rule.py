"""Makes the edits of first-rule.md in a copy of the tree, builds it and runs the new case."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EDIT = re.compile(r"^:caption: `(.+?)`, (.+?)\n\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def make_edits(root):
    for name, place, code in EDIT.findall((root / "docs/first-rule.md").read_text()):
        file = root / name
        if place == "a new file":
            file.write_text(code)
        elif place == "at the end":
            file.write_text(f"{file.read_text()}\n{code}")
        else:
            words = re.fullmatch("before the line with `(.+)`", place)[1]
            lines = file.read_text().splitlines(keepends=True)
            found = [index for index, line in enumerate(lines) if words in line]
            assert len(found) == 1, f"{name} has {len(found)} lines with {words}"
            lines.insert(found[0], code)
            file.write_text("".join(lines))


@unittest.skipIf(
    "A launch does not wait for its kernel" in (ROOT / "spec/launch.md").read_text(),
    "this tree has followed the walk-through",
)
class FirstRule(unittest.TestCase):
    def command(self, status, *words, **options):
        done = subprocess.run(words, capture_output=True, text=True, **options)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout

    def test_the_case_passes_and_catches_its_fault(self):
        copy = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for folder in ("spec", "src", "conformance", "docs"):
            shutil.copytree(ROOT / folder, copy / folder, symlinks=True)
        shutil.copy(ROOT / "CMakeLists.txt", copy)
        make_edits(copy)

        cmake, build = os.environ["CUPACT_TEST_CMAKE"], copy / "build"
        options = "-DCMAKE_BUILD_TYPE=None", "-DCUPACT_BUILD_TESTS=OFF"
        nvcc = f"-DCUPACT_NVCC={os.environ['CUPACT_TEST_NVCC']}"
        self.command(0, cmake, "-S", copy, "-B", build, nvcc, *options)
        self.command(0, cmake, "--build", build, "-j", str(os.cpu_count()))

        environment = os.environ | {"PYTHONPATH": str(build / "lib/cupact")}
        conform = build / "bin/cupact-conform", "--driver", "model", "--strict", "launch-12"
        self.command(0, sys.executable, *conform, env=environment)
        catch = copy / "conformance/adapters/faulty/catch.py", "LAUNCH-12", "--write", "--runs", "1"
        self.assertIn("1 of 1 caught", self.command(0, sys.executable, *catch, env=environment))
