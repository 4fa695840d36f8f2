"""Ties together the numbers in the policy, the cases and the runtime."""

import re
import unittest
from collections import Counter
from pathlib import Path

from cupact_conform import catalog, layout, spec

ROOT = Path(__file__).resolve().parents[3]


class Numbers(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.rules = spec.read_rules(ROOT / "spec")
        cls.rule_ids = {rule.id for rule in cls.rules}
        cls.cases = catalog.list_cases(cls.rules)  # It refuses a case that has no rule.
        code = "\n".join(
            file.read_text()
            for file in (ROOT / "src").rglob("*")
            if file.suffix in {".c", ".h", ".py"} and ROOT / "src/tests" not in file.parents
        )
        families = "|".join({rule.partition("-")[0] for rule in cls.rule_ids})
        cls.cited = set(re.findall(rf"\b(?:{families})-\d+", code))

    def test_the_runner_reads_every_rule_of_the_policy(self):
        pages = "\n".join(page.read_text() for page in (ROOT / "spec").glob("*.md"))
        self.assertEqual(set(re.findall(r"^#+ ([A-Z]+-\d+)", pages, re.M)), self.rule_ids)

    def test_no_number_comes_twice(self):
        counts = Counter(item.id for item in self.rules + self.cases)
        self.assertEqual([number for number, count in counts.items() if count > 1], [])

    def test_a_case_is_its_rule_and_a_suffix(self):
        odd = [c.id for c in self.cases if c.rule and not re.fullmatch(r"[A-Z]+-\d+\.\d+", c.id)]
        self.assertEqual(odd, [])

    def test_every_rule_is_in_one_profile(self):
        listed = spec.read_profiles(ROOT / "spec")
        self.assertCountEqual([rule for rule, _ in listed], self.rule_ids)
        self.assertEqual({profile for _, profile in listed}, set(spec.PROFILES))

    def test_every_rule_has_a_case(self):
        checked = {case.rule.id for case in self.cases if case.rule}
        self.assertEqual(self.rule_ids - checked, set())

    def test_every_library_rule_is_cited_by_the_code_that_keeps_it(self):
        library_rules = {rule.id for rule in self.rules if rule.binds == "library"}
        self.assertEqual(library_rules - self.cited, set())

    def test_the_code_cites_only_rules_that_exist(self):
        self.assertEqual(self.cited - self.rule_ids, set())

    def test_the_build_and_the_header_have_one_version(self):
        header = (ROOT / "src/include/cupact.h").read_text()
        self.assertIn(f'CUPACT_VERSION "{layout.build_fact("version")}"', header)
