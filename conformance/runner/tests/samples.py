"""Runs the real command on a moved copy of the suite that has the sample cases."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from cupact_conform import layout

SAMPLES = Path(os.environ["CUPACT_TEST_SAMPLES"])


class SampleSuite(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="moved here ")))
        cls.suite = cls.prefix / "lib/cupact"
        shutil.copytree(layout.SUITE, cls.suite, symlinks=True)
        shutil.copy(SAMPLES / "libcupact_cases.so", cls.suite)
        shutil.copy(SAMPLES / "none.so", cls.suite / "adapters/reference.so")
        (cls.prefix / "bin").mkdir()
        cls.program = shutil.copy(
            layout.SUITE.parents[1] / "bin/cupact-conform", cls.prefix / "bin"
        )

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, *arguments, flaw=None, **variables):
        adapter = ["--adapter", SAMPLES / f"{flaw}.so"] if flaw else []
        return subprocess.Popen(
            [sys.executable, self.program, "--driver", "model", *adapter, *arguments],
            cwd=self.folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def conform(self, status, *arguments, **settings):
        """Gives all that the command printed."""
        runner = self.start(*arguments, **settings)
        self.output, self.errors = runner.communicate()
        self.assertEqual(runner.returncode, status, self.output + self.errors)
        return self.output + self.errors

    def report(self, status, *arguments, **settings):
        self.conform(status, "--json", "report.json", *arguments, **settings)
        return json.loads((self.folder / "report.json").read_text())

    def result(self, status, *arguments, **settings):
        (result,) = self.report(status, *arguments, **settings)["results"]
        return result

    def assert_cannot_run(self, cause, *arguments, **settings):
        self.conform(2, *arguments, **settings)
        self.assertEqual(len(self.errors.splitlines()), 1, self.errors)
        self.assertIn(cause, self.errors)
