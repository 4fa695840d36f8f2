"""--compute-sanitizer, with a stand-in that counts errors in the cases that a test names."""

import os

import samples

STAND_IN = """#!/bin/sh
while [ "${1#--}" != "$1" ]; do shift; done
"$@"
status=$?
case " $REPORTED " in
*" $CUPACT_CASE "*) printf "========= %s\\n" "    at $KERNEL+0x30" "ERROR SUMMARY: 1 error" ;;
*) echo "========= ERROR SUMMARY: 0 errors" ;;
esac
exit $status
"""


class ComputeSanitizer(samples.SampleSuite):
    def reporting(self, *numbers, kernel="fault"):
        program = self.folder / "compute-sanitizer"
        program.write_text(STAND_IN)
        program.chmod(0o755)
        path = f"{self.folder}:{os.environ['PATH']}"
        return {"PATH": path, "REPORTED": " ".join(numbers), "KERNEL": kernel}

    def test_it_must_be_there_and_report_the_control(self):
        self.assert_cannot_run("not on PATH", "--compute-sanitizer", PATH=str(self.folder))
        for variables in self.reporting(), self.reporting("DRIVER-6.1", kernel="hold"):
            self.assert_cannot_run("did not report", "--compute-sanitizer", **variables)

    def test_an_error_fails_the_run_whatever_the_level_or_the_verdict(self):
        for number in "PACK-1.1", "PACK-5.1", "PACK-7.1", "CALL-4.1", "CALL-5.1":
            with self.subTest(number):
                variables = self.reporting("DRIVER-6.1", number)
                result = self.result(1, number, "--compute-sanitizer", **variables)
                self.assertEqual(result["verdict"], "fail")
                self.assertIn("compute-sanitizer: 1 errors in 1 cases", self.output)
                self.assertRegex(self.output, "repeat: .* --compute-sanitizer")

    def test_what_it_cannot_judge_is_skipped(self):
        arguments = "pack-1.1", "call-4", "call-7", "--compute-sanitizer"
        clean, observed, faulting = self.report(0, *arguments, **self.reporting("DRIVER-6.1"))[
            "results"
        ]
        self.assertEqual(
            [r["verdict"] for r in (clean, observed, faulting)], ["pass", "pass", "skip"]
        )
        self.assertIn("0 errors", clean["detail"])
        self.assertRegex(observed["detail"], "(?s)it went on.*0 errors|0 errors.*it went on")
        self.assertIn("on purpose", faulting["detail"])

    def test_only_there_and_only_a_delay_excuses_a_failure(self):
        self.assertEqual(self.result(1, "call-5", "--strict")["verdict"], "fail")
        arguments = "pack-2", "call-5", "--compute-sanitizer"
        prompt, delayed = self.report(1, *arguments, **self.reporting("DRIVER-6.1"))["results"]
        self.assertEqual((prompt["verdict"], delayed["verdict"]), ("fail", "skip"))
        self.assertRegex(delayed["detail"], "out of time .* what comes after")
