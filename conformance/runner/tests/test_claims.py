"""What a library may claim, and how much of it was judged."""

import unittest

import samples
from cupact_conform import claims
from cupact_conform.catalog import Case, Flag
from cupact_conform.findings import Evidence, Report
from cupact_conform.results import Verdict
from cupact_conform.spec import Rule


def report(musts, shoulds="", flags=0, kind="gpu"):
    """Each word is the verdict of another rule's one case. A dash is a case that was left out."""
    words = [(word, "MUST") for word in musts.split()] + [(w, "SHOULD") for w in shoulds.split()]
    runs, left_out = {}, []
    for number, (word, level) in enumerate(words):
        rule = Rule(f"PACK-{number}", "", level, "library", "")
        case = Case(f"{rule.id}.1", "", Flag(flags), rule)
        if word == "-":
            left_out.append(case)
        else:
            runs[case] = [Evidence(Verdict(word), "", "")]
    return Report("", "", {}, {"kind": kind}, runs, left_out)


def standing(*verdicts, **options):
    made = report(*verdicts, **options)
    return claims.standing(made, made.scope)


class Standing(unittest.TestCase):
    def test_what_does_not_bar_a_claim(self):
        self.assertEqual(standing("pass not-applicable", "fail blocked not-applicable"), "conforms")
        self.assertEqual(standing("pass skip", flags=Flag.MODEL_ONLY), "conforms")

    def test_a_must_that_was_not_kept_bars_it(self):
        for verdict in "fail", "hang", "crash":
            self.assertEqual(standing(f"unsupported {verdict}"), "breaks a MUST")
        for verdict in "blocked", "unsupported", "skip":
            self.assertRegex(standing(f"pass {verdict}"), f"incomplete: a MUST .* {verdict}")

    def test_doing_less_earns_nothing(self):
        self.assertEqual(standing("pass", "unsupported"), "incomplete: a SHOULD is unsupported")
        self.assertEqual(standing("pass -"), "no MUST broken in these cases")
        self.assertEqual(standing("pass", kind="model"), "no MUST broken in these cases")
        self.assertEqual(standing("not-applicable"), "not applicable")
        self.assertEqual(standing("not-applicable", "fail pass"), "no MUST applies")
        self.assertEqual(standing("-"), "not judged")

    def test_only_a_pass_or_a_breach_judges_a_rule(self):
        made = report("pass hang blocked unsupported not-applicable skip -", "fail")
        self.assertEqual(claims.judged(made, made.scope), "3 of 8")


class Summaries(samples.SampleSuite):
    def test_each_says_how_many_rules_were_judged(self):
        files = "--junit", "run.xml", "--html", "run.html"
        content = self.report(1, "pack", "--profile", "core", *files)
        judged = content["rules_judged"]
        self.assertRegex(judged, r"^2 of \d\d$")
        self.assertEqual(content["profiles"]["core"]["standing"], "breaks a MUST")
        self.assertIn("PACK-5.1", content["left_out"])
        self.assertRegex(self.output, rf"All +{judged} rules judged")
        self.assertRegex(self.output, r"core +2 of \d+ rules judged .* breaks a MUST")
        self.assertIn(judged, self.conform(0, "--compare", "report.json", "--html", "matrix.html"))
        for name in "run.xml", "run.html", "matrix.html":
            self.assertIn(judged, (self.folder / name).read_text())
