"""The README's table and example, and what the site reads from the source tree."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import checkout
from cupact_conform import catalog, findings
from cupact_conform.pages import matrix

_README = "before\n<!-- results -->\n<!-- /results -->\nafter\n"
_BREACH = """
[[{}.breaches]]
rule = "HOST-1"
seen = "It <b>hangs</b> | for good."
cause = "It holds `the GIL`."
reproducer = "script.py argument"
python = "3.12.3"
watch = "watch/seen.json"
upstream = "https://example.org/1"
"""


def update_readme(*arguments):
    command = [sys.executable, "-B", checkout.ROOT / "docs/tools/update_readme.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


class ThisCheckout(unittest.TestCase):
    def test_the_readme_has_the_stored_results(self):
        done = update_readme("--check")
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_each_broken_must_has_been_confirmed(self):
        tree = checkout.read()
        unconfirmed = [
            f"{report.name} {rule.id}"
            for report in tree.reports
            for rule in tree.rules
            if findings.find(report, rule, tree.cases) == findings.Finding.BREAKS
            and not report.confirmed(rule)
        ]
        self.assertEqual(unconfirmed, [], "check each, and add it to libraries.toml")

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
        self.findings = self.folder / "findings.md"
        self.findings.write_text("<!-- breaches --><!-- /breaches -->")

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

    def confirm(self, name, version, kind="gpu"):
        driver = {"kind": kind, "device": "Some GPU", "cuda": "13.0"}
        watched = {"date": "", "driver": driver, "findings": [{"rule": "HOST-1"}]}
        (self.folder / "watch").mkdir(exist_ok=True)
        (self.folder / "watch/seen.json").write_text(json.dumps(watched))
        (self.folder / "script.py").touch()
        entry = f'[{name}]\ntitle = "Title"\nversion = "{version}"\n{_BREACH.format(name)}'
        (self.folder / "libraries.toml").write_text(entry)

    def update(self, status, *arguments):
        pages = "--readme", self.readme, "--findings", self.findings
        done = update_readme(*pages, "--results", self.folder, *arguments)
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
        self.assertIn(r"| mine 1\|\<b\> | 1 of ", text)
        self.assertIn(" | none | PACK-3 | none found |", text)
        self.assertTrue(text.startswith("before\n") and text.endswith("-->\nafter\n"))

    def test_a_finding_of_the_watch_outweighs_cases_that_pass(self):
        self.store("pass")
        file = self.folder / "mine.json"
        content = json.loads(file.read_text())
        cases = [case for case in checkout.read(self.folder).cases if case.id.startswith("HOST-1.")]
        content["results"] = [content["results"][0] | {"id": case.id} for case in cases]
        file.write_text(json.dumps(content))
        self.assertIn(">keeps<", self.matrix())
        self.confirm("mine", "1|<b>")
        page = self.matrix()
        self.assertNotIn(">keeps<", page)
        for text in "breaks (watch)", "It &lt;b&gt;hangs", "script.py argument", "example.org/1":
            self.assertIn(text, page)
        self.update(0)
        self.assertIn("| HOST-1 (watch) |", self.readme.read_text())
        self.assertIn(r"\| for good.", self.findings.read_text())

    def matrix(self):
        tree = checkout.read(self.folder)
        matrix.write(self.folder / "matrix.html", tree.reports, tree.rules, tree.cases)
        return (self.folder / "matrix.html").read_text()

    def test_a_library_with_no_adapter_has_a_row(self):
        self.confirm("other", "2")
        self.update(0)
        self.assertIn("| Title 2 | watch only | none | HOST-1 (watch) |", self.readme.read_text())
        self.assertIn(">not seen<", self.matrix())

    def test_a_breach_needs_its_evidence(self):
        self.store("pass")
        self.confirm("mine", "0.9")
        self.assertIn("check the breaches of mine 0.9", self.update(2))
        self.confirm("other", "2", "model")
        self.assertIn("does not show HOST-1 on a GPU", self.update(2))
        (self.folder / "script.py").unlink()
        self.assertIn("no reproducer script.py", self.update(2))

    def test_a_run_on_the_model_is_not_published(self):
        self.store("pass", "model")
        self.assertIn("ran on the model", self.update(2))

    def test_a_readme_with_no_block(self):
        self.readme.write_text("nothing")
        self.assertIn("must have one block", self.update(2))
