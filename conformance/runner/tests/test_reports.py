"""JSON, JUnit and known failures."""

import json
import unittest
import xml.etree.ElementTree as ET
from pathlib import Path

import samples
from cupact_conform import catalog, known_failures, layout, spec
from cupact_conform.catalog import Case, Flag
from cupact_conform.judgement import Terms
from cupact_conform.results import Result, Verdict


class Files(samples.SampleSuite):
    def test_json(self):
        report = self.report(0, "pack-1.1")
        self.assertEqual(report["format"], 2)
        self.assertEqual(report["driver"]["kind"], "model")
        self.assertEqual(
            report["implementation"], {"name": "sample", "version": "1.2", "motto": "a=b <&>"}
        )
        (result,) = report["results"]
        self.assertIsInstance(result.pop("seconds"), float)
        self.assertEqual(
            result,
            {
                "id": "PACK-1.1",
                "rule": "PACK-1",
                "level": "MUST",
                "verdict": "pass",
                "detail": "a note",
            },
        )
        self.assertNotIn(self.prefix.name, json.dumps(report))
        self.assertIn("MODEL", self.output.splitlines()[0])
        self.assertIn("MODEL", self.output.splitlines()[-1])
        self.assertNotIn("conforms", self.output)

    def test_an_output_that_cannot_be_written_is_refused_before_the_run(self):
        for option in "--json", "--html", "--write-known-failures":
            self.assert_cannot_run("cannot write", "--junit", "good.xml", option, "/proc/report")
            self.assertEqual((self.output, list(self.folder.iterdir())), ("", []))

    def test_an_output_that_fails_late_costs_no_other(self):
        self.assert_cannot_run("/dev/full", "pack-1.1", "--json", "/dev/full", "--junit", "a.xml")
        self.assertEqual(ET.parse(self.folder / "a.xml").find("testsuite").get("tests"), "1")

    def test_no_output_overwrites_an_input_or_another_output(self):
        self.report(0, "pack-1.1")
        file = self.folder / "report.json"
        before = file.read_text()
        (self.folder / "link").symlink_to(file)
        for arguments in (
            ("--compare", "report.json", "--html", "link"),
            ("--known-failures", "report.json", "--json", file),
            ("--adapter", "report.json", "--junit", file),
            ("--json", "new", "--junit", "./new"),
        ):
            self.assert_cannot_run("would overwrite", *arguments)
        self.assertEqual(file.read_text(), before)

    def test_junit_is_red_where_the_run_is(self):
        self.conform(1, "pack", "--junit", "report.xml")
        suite = ET.parse(self.folder / "report.xml").find("testsuite")
        self.assertIn("MODEL", suite.get("name"))
        self.assertEqual([suite.get(n) for n in ("tests", "failures", "skipped")], ["5", "1", "2"])
        self.assertIn('<one> & "two"', suite.findtext("testcase/failure"))

    def test_junit_gives_the_cause_of_what_was_not_judged(self):
        self.conform(1, "pack-1.1", "reg-1", "reg-2", "--junit", "report.xml")
        suite = ET.parse(self.folder / "report.xml").find("testsuite")
        self.assertEqual(suite.find("testcase/failure").get("type"), "blocked")
        self.assertIn("no <stream>", suite.findtext("testcase/failure"))
        self.assertEqual(suite.findtext("testcase/skipped"), "it has no <listeners>")


class KnownFailures(samples.SampleSuite):
    def known(self, content):
        (self.folder / "known.txt").write_bytes(content)
        return "--known-failures", "known.txt"

    def test_listed_cases_do_not_fail_the_run(self):
        options = self.known(b"\xef\xbb\xbf# ours\r\n\r\n  pack-2.1\t# why\r\nPACK-5.1, Pack-7.1")
        self.assertIn("breaks a MUST", self.conform(0, "pack", "--strict", *options))

    def test_a_listed_case_that_passes_fails_the_run_unless_it_is_stress(self):
        self.assertIn("PACK-1.1 passes, but", self.conform(1, "pack-1", *self.known(b"PACK-1.1")))
        self.conform(0, "pack-1", *self.known(b"PACK-1.10\nOBJ-1.1"))

    def test_what_was_not_judged_must_be_listed(self):
        output = self.conform(1, "obj", "pack-1", "pack-7", *self.known(b""), flaw="no_stream")
        self.assertIn("OBJ-1.1 is `unsupported`", output)
        self.assertIn("PACK-7.1 is `skip`", output)

    def test_what_does_not_apply_may_be_listed_or_not(self):
        self.conform(0, "pack-1", "reg", *self.known(b"REG-1.1 REG-3.1"))
        self.conform(0, "pack-1", "reg", *self.known(b"REG-1.1 REG-2.1 REG-3.1"))
        self.assertIn("REG-3.1 is `blocked`", self.conform(1, "pack-1", "reg-3", *self.known(b"")))

    def test_a_written_file_makes_the_same_run_pass(self):
        selection = "obj", "pack", "reg", "driver-1", "--strict"
        self.conform(0, *selection, "--write-known-failures", "known.txt", flaw="no_stream")
        lines = (self.folder / "known.txt").read_text().splitlines()
        self.assertCountEqual(
            [line.split()[0] for line in lines if line and not line.startswith("#")],
            ["OBJ-1.1", "PACK-2.1", "PACK-5.1", "PACK-7.1", "REG-1.1", "REG-3.1", "DRIVER-1.1"],
        )
        self.assertIn("REG-1.1      # no <stream> could be made", lines)
        self.conform(0, *selection, "--known-failures", "known.txt", flaw="no_stream")
        self.conform(1, *selection, "--known-failures", "known.txt")

    def test_a_file_of_the_first_release_opens_whole(self):
        file = Path(__file__).with_name("known_failures_0.1.0.txt")
        lines = (line.partition("#")[0] for line in file.read_text().splitlines())
        cases = catalog.list_cases(spec.read_rules(layout.SPEC))
        listed = {case.id for case in known_failures.read(file, cases)}
        self.assertEqual(listed, set(" ".join(lines).split()))

    def test_mistakes_name_their_line(self):
        self.assert_cannot_run("known.txt:2: 'PACK-9.9'", *self.known(b"\nPACK-9.9"))
        self.assert_cannot_run("as in PACK-1.1", *self.known(b"PACK-1"))
        self.assert_cannot_run("UTF-8", *self.known("PACK-1.1".encode("utf-16")))
        self.assert_cannot_run("absent", "--known-failures", "absent")


def driver_result(verdict):
    return Result(Case("DRIVER-1.1", "", Flag(0), None), 0, Verdict(verdict), 0, [], [], "")


class OnAGpu(unittest.TestCase):
    def test_driver_cases_only_inform(self):
        terms = Terms(on_model=False, strict=True, known=frozenset())
        self.assertEqual(terms.objections([driver_result("fail"), driver_result("skip")]), {})
