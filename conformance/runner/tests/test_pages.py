"""The page of a run, and the matrix."""

import json
import shlex
import unittest
from html.parser import HTMLParser
from pathlib import Path

import samples
from cupact_conform.catalog import Case, Flag
from cupact_conform.findings import Evidence, Finding, Report, find
from cupact_conform.results import Verdict
from cupact_conform.spec import Rule

MARKUP = '</pre></script><img src="x"> & "\x1b\ud800'


class Page(HTMLParser):
    """The tags, the links, and the text that follows each id."""

    def __init__(self, file):
        super().__init__()
        self.tags, self.links, self.text, self._place = set(), [], {None: ""}, None
        self.feed(file.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.links += [attributes[name] for name in ("href", "src") if name in attributes]
        self._place = attributes.get("id", self._place)

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self.text[self._place] = self.text.get(self._place, "") + data + "\n"


class RunPage(samples.SampleSuite):
    def test_it_stands_alone_and_has_the_evidence(self):
        self.conform(1, "pack", "--seed", "7", "--html", "run.html")
        page = Page(self.folder / "run.html")
        self.assertEqual(page.links, ["#pack-2", "#pack-5"])
        self.assertIn("not on a GPU", page.text[None])
        self.assertIn("a=b <&>", page.text[None])
        self.assertIn("breaks (model)", page.text["pack-2"])
        self.assertIn("No other call can change", page.text["pack-2"])
        self.assertIn('<one> & "two"', page.text["pack-2"])
        self.assertIn("PACK-2.1 --adapter reference --driver model --seed 7", page.text["pack-2"])
        self.assertIn("to caller (model)", page.text["pack-5"])
        self.assertTrue(page.text["pack-1"].startswith("model pass"))


class Matrix(samples.SampleSuite):
    def store(self, name, report):
        (self.folder / name).write_text(json.dumps(report))

    def matrix(self, *files):
        self.conform(0, "--compare", *files, "--html", "matrix.html")
        return Page(self.folder / "matrix.html")

    def test_each_cell_opens_its_evidence_and_a_command_that_works(self):
        self.report(1, "pack", "--seed", "7")
        page = self.matrix("report.json")
        self.assertIn("(model, not a GPU)", self.output)
        self.assertEqual({link[1:] for link in page.links} - {"closed"}, set(page.text) - {None})
        cell = page.text["report/PACK-2"]
        self.assertIn("not on a GPU", cell)
        self.assertIn('<one> & "two"', cell)
        (command,) = (line for line in cell.splitlines() if line.startswith("cupact-conform"))
        self.assertIn("with seed 7", self.conform(1, *shlex.split(command)[1:]))

    def test_a_case_that_the_report_lacks_is_not_yet_run(self):
        report = self.report(0, "pack-1.1")
        report["driver"]["kind"] = "gpu"
        self.store("gpu.json", report)
        page = self.matrix("gpu.json")
        self.assertIn("in part", page.text["gpu/PACK-1"])
        self.assertIn("not yet run on a GPU\nPACK-1.10", page.text["gpu/PACK-1"])

    def test_a_failure_in_a_case_of_another_version_is_kept(self):
        report = self.report(1, "pack-2")
        report["results"][0]["id"] = "PACK-2.99"
        self.store("newer.json", report)
        self.assertIn("breaks a MUST", self.matrix("newer.json").text["newer/PACK-2"])

    def test_blocked_and_not_applicable_cells_give_their_causes(self):
        self.report(1, "pack-1", "reg", "--html", "run.html")
        matrix, run = self.matrix("report.json"), Page(self.folder / "run.html")
        for text in matrix.text["report/REG-1"], run.text["reg-1"]:
            self.assertIn("blocked (model)", text)
            self.assertIn("no <stream> could be made", text)
        for text in matrix.text["report/REG-2"], run.text["reg-2"]:
            self.assertIn("n/a (model)", text)
            self.assertIn("it has no <listeners>", text)

    def test_a_report_of_format_1_opens_whole(self):
        file = Path(__file__).with_name("format_1.json")
        page = self.matrix(file)
        for result in json.loads(file.read_text())["results"]:
            cell = page.text[f"format_1/{result['rule']}"]
            self.assertIn(f"{result['verdict']}\n{result['id']}\n", cell)
            self.assertIn(result["detail"], cell)

    def test_text_stays_text(self):
        report = self.report(1, "pack-2")
        report["results"][0]["detail"] = report["implementation"]["version"] = MARKUP
        report["adapter"] = "my $HOME.so"
        self.store('<img> "a".json', report)
        page = self.matrix('<img> "a".json')
        self.assertNotIn("img", page.tags)
        cell = page.text["%3Cimg%3E%20%22a%22/PACK-2"]
        self.assertIn(MARKUP[:-2], cell)
        self.assertIn("'my $HOME.so'", cell)

    def test_a_file_that_is_no_report(self):
        report = self.report(0, "pack-1.1")
        for content, cause in (
            ([], "bad.json is not a report"),
            ({"format": 3}, "format 3"),
            (report | {"driver": {}}, "lacks 'kind'"),
            (report | {"results": [{**report["results"][0], "verdict": "fine"}]}, "'fine'"),
        ):
            self.store("bad.json", content)
            self.assert_cannot_run(cause, "--compare", "bad.json")
        (self.folder / "deep.json").write_text("[" * 200_000)
        self.assert_cannot_run("nested too deeply", "--compare", "deep.json")
        self.assert_cannot_run("not a report", "--compare", self.program)
        self.assert_cannot_run("absent.json", "--compare", "absent.json")
        self.assert_cannot_run("runs no case", "--compare", "report.json", "--json", "x.json")


def finding(*runs, level="MUST", flags=0, kind="gpu"):
    """Each of `runs` is the verdicts of one case."""
    rule = Rule("PACK-1", "", level, "library", "")
    cases = [Case(f"PACK-1.{number}", "", Flag(flags), rule) for number in range(len(runs))]
    evidence = {
        case: [Evidence(Verdict(word), "", "") for word in words.split()]
        for case, words in zip(cases, runs, strict=True)
    }
    return find(Report("", "", {}, {"kind": kind}, evidence), rule, cases)


class Findings(unittest.TestCase):
    def test_only_passes_on_a_gpu_keep_a_rule(self):
        self.assertEqual(finding("pass", "pass"), Finding.KEEPS)
        self.assertEqual(finding("pass", "skip", flags=Flag.MODEL_ONLY), Finding.KEEPS)
        self.assertEqual(finding("pass", kind="model"), Finding.MODEL_PASSES)
        for gap in "blocked", "unsupported", "skip", "":
            self.assertEqual(finding("pass", gap), Finding.PARTLY)
        self.assertEqual(finding("unsupported", "skip"), Finding.UNSUPPORTED)
        self.assertEqual(finding("skip", flags=Flag.MODEL_ONLY), Finding.SKIPPED)
        self.assertEqual(finding(""), Finding.NOT_RUN)

    def test_what_does_not_apply_leaves_no_gap(self):
        self.assertEqual(finding("pass", "not-applicable"), Finding.KEEPS)
        self.assertEqual(finding("not-applicable"), Finding.NOT_APPLICABLE)
        self.assertEqual(finding("not-applicable", "unsupported"), Finding.UNSUPPORTED)
        self.assertEqual(finding("not-applicable", "blocked"), Finding.BLOCKED)
        self.assertEqual(finding("not-applicable", ""), Finding.NOT_RUN)

    def test_one_broken_run_decides_by_the_level(self):
        for broken in "fail", "hang", "crash":
            self.assertEqual(finding("pass", f"pass {broken} pass"), Finding.BREAKS)
            self.assertEqual(finding("unsupported", broken, level="SHOULD"), Finding.LEAVES)
