"""The README's table and example, and what the site reads from the source tree."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import checkout
from cupact_conform import catalog

_README = "before\n<!-- results -->\n<!-- /results -->\nafter\n"


def update_readme(*arguments):
    command = [sys.executable, "-B", checkout.ROOT / "docs/tools/update_readme.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


class ThisCheckout(unittest.TestCase):
    def test_the_readme_has_the_stored_results(self):
        done = update_readme("--check")
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_the_readme_has_the_example_that_is_run(self):
        example = (checkout.ROOT / "docs/examples/first_launch.py").read_text()
        self.assertIn(f"```python\n{example}```", (checkout.ROOT / "README.md").read_text())

    def test_the_site_finds_the_cases_that_the_suite_has(self):
        tree = checkout.read()
        self.assertEqual(set(tree.case_places), set(catalog.list_cases(tree.rules)))


class Updating(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.readme = self.folder / "README.md"
        self.readme.write_text(_README)

    def store(self, verdict, kind="gpu"):
        report = {
            "format": 1,
            "date": "",
            "seed": 1,
            "adapter": "mine",
            "implementation": {"name": "mine", "version": "1|<b>"},
            "driver": {"kind": kind, "device": "Some GPU", "cuda": "13.0"},
            "results": [{"id": "PACK-3.1", "rule": "PACK-3", "verdict": verdict, "detail": ""}],
        }
        (self.folder / "mine.json").write_text(json.dumps(report))

    def update(self, status, *arguments):
        done = update_readme("--readme", self.readme, "--results", self.folder, *arguments)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr

    def test_a_changed_report_makes_the_table_stale(self):
        self.store("pass")
        self.update(0)
        self.update(0, "--check")
        self.store("hang")
        self.assertIn("stale", self.update(1, "--check"))
        self.assertNotIn("PACK-3", self.readme.read_text())
        self.update(0)
        text = self.readme.read_text()
        self.assertIn(r"| mine 1\|\<b\> | PACK-3 | none found | 1 hang |", text)
        self.assertTrue(text.startswith("before\n") and text.endswith("-->\nafter\n"))

    def test_a_run_on_the_model_is_not_published(self):
        self.store("pass", "model")
        self.assertIn("ran on the model", self.update(2))

    def test_a_readme_with_no_block(self):
        self.readme.write_text("nothing")
        self.assertIn("must have one block", self.update(2))
