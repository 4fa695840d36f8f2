"""JSON, JUnit and known failures."""

import json
import unittest
import xml.etree.ElementTree as ET

import samples
from cupact_conform.catalog import Case, Flag
from cupact_conform.judgement import Terms, standing
from cupact_conform.results import Result, Verdict
from cupact_conform.spec import Rule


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

    def test_mistakes_name_their_line(self):
        self.assert_cannot_run("known.txt:2: 'PACK-9.9'", *self.known(b"\nPACK-9.9"))
        self.assert_cannot_run("as in PACK-1.1", *self.known(b"PACK-1"))
        self.assert_cannot_run("UTF-8", *self.known("PACK-1.1".encode("utf-16")))
        self.assert_cannot_run("absent", "--known-failures", "absent")


def result(verdict, level="MUST", flags=0):
    rule = level and Rule("PACK-1", "", level, "library", "")
    return Result(Case("PACK-1.1", "", Flag(flags), rule), 0, Verdict(verdict), 0, [], [], "")


class OnAGpu(unittest.TestCase):
    def test_driver_cases_only_inform(self):
        terms = Terms(on_model=False, strict=True, known=frozenset())
        self.assertEqual(terms.objections([result("fail", None), result("skip", None)]), {})

    def test_only_a_whole_family_with_every_must_checked_conforms(self):
        def conforms(other, whole=True):
            return standing([result("pass"), other], False, whole).startswith("conforms")

        self.assertTrue(conforms(result("fail", "SHOULD")))
        self.assertTrue(conforms(result("skip", flags=Flag.MODEL_ONLY)))
        self.assertTrue(conforms(result("not-applicable")))
        self.assertFalse(conforms(result("pass"), whole=False))
        for verdict in "fail", "hang", "crash", "blocked", "unsupported", "skip":
            self.assertFalse(conforms(result(verdict)))
