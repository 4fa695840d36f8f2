"""Each verdict, what is printed for it, and the exit status."""

import json
import re
import shlex
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import samples
from cupact_conform import catalog, process, results


class Verdicts(samples.SampleSuite):
    def test_the_support_for_cases_works(self):
        report = self.report(0, "host", "exit-1", "exit-3")
        self.assertEqual([result["verdict"] for result in report["results"]], ["pass"] * 7)

    def test_a_failure_gives_the_rule_and_a_command_that_repeats_it(self):
        output = self.conform(1, "pack-2", PYTHONIOENCODING="ascii")
        self.assertIn("PACK-2 (MUST) No other call", output)
        self.assertIn('expected: <one> & "two"', output)
        self.assertIn("actual:   three", output)
        command = shlex.split(output.partition("repeat:")[2].splitlines()[0])
        again = subprocess.run([sys.executable, *command], capture_output=True, text=True)
        self.assertEqual(again.returncode, 1)
        self.assertIn("actual:   three", again.stdout)

    def test_a_should_fails_only_a_strict_run(self):
        self.assertIn("leaves a SHOULD", self.conform(0, "pack-5"))
        self.assertIn("narrow|short", self.conform(1, "pack-5", "--strict"))

    def test_a_run_that_judges_nothing_is_not_green(self):
        self.assertEqual(self.result(2, "pack-7")["verdict"], "skip")
        self.assertEqual(self.result(2, "obj", flaw="no_stream")["verdict"], "unsupported")
        self.assertIn("a MUST is unsupported", self.conform(0, "obj", "pack-1", flaw="no_stream"))

    def test_a_blocked_case_never_passes_and_breaks_no_rule(self):
        self.assertEqual(self.result(2, "reg-1")["verdict"], "blocked")
        self.assertIn("REG-1.1 is `blocked`: no <stream> could be made", self.errors)
        output = self.conform(1, "pack-1", "reg-1")
        self.assertIn("incomplete: a MUST is blocked", output)
        self.assertIn("repeat:", output)
        self.assertNotIn("breaks", output)
        self.assertNotIn("leaves", self.conform(0, "pack-1", "reg-3"))
        self.conform(1, "pack-1", "reg-3", "--strict")

    def test_what_does_not_apply_keeps_its_reason(self):
        _, result = self.report(0, "pack-1.1", "reg-2", "--strict")["results"]
        self.assertEqual(result["verdict"], "not-applicable")
        self.assertEqual(result["detail"], "it has no <listeners>")

    def test_a_case_that_needs_a_call_that_the_model_lacks_is_skipped(self):
        needs, does_without = self.report(0, "graph-3", "graph-4")["results"]
        self.assertEqual(needs["verdict"], "skip")
        self.assertEqual(needs["detail"], "the model lacks cuGreenCtxCreate")
        self.assertEqual(does_without["verdict"], "pass")

    def test_a_fault_that_comes_and_goes_is_a_rate(self):
        selection = "graph-1", "pack-1.1", "pack-2", "pack-5"
        report = self.report(1, *selection, "--seed", "3", "--recheck", "6")
        runs = Counter(result["id"] for result in report["results"])
        self.assertEqual(runs, {"PACK-1.1": 1, "PACK-2.1": 6, "PACK-5.1": 1, "GRAPH-1.1": 6})
        self.assertEqual(
            re.findall(r"\S+ broke in .*", self.output), ["GRAPH-1.1 broke in 2 of 6 runs"]
        )
        table = self.conform(0, "--compare", "report.json", "--html", "matrix.html")
        self.assertIn("| PACK-2, GRAPH-1 (2 of 6 runs) |", table)
        self.assertIn("breaks 2/6", (self.folder / "matrix.html").read_text())

    def test_what_turns_an_end_into_a_breach(self):
        for number, verdict, words in (
            ("init-1", "crash", "exited with status 0"),
            ("init-3", "fail", "leaves undefined"),
            ("init-4", "fail", "ThreadSanitizer: data race"),
            ("exit-2", "fail", "a child"),
            ("call-2", "fail", "at last"),
            ("driver-1", "fail", "another"),
        ):
            with self.subTest(number):
                result = self.result(1, number)
                self.assertEqual(result["verdict"], verdict)
                self.assertIn(words, result["detail"])

    def test_a_crash_shows_where(self):
        result = self.result(1, "obj", flaw="crashes")
        self.assertEqual(result["verdict"], "crash")
        self.assertIn("signal 6", result["detail"])
        self.assertRegex(result["detail"], r"create_sample_stream|crashes\.so")

    def test_a_slow_driver_is_not_the_librarys_hang(self):
        def verdict(*functions):
            stack = "".join(f"0x1\t{function}\t/missing.so\n" for function in functions)
            outcome = process.Outcome(None, 30, [("stack", "7", stack)], "")
            case = catalog.Case("INIT-1.1", "", catalog.Flag(0), None)
            return results.interpret(case, 1, outcome).verdict

        self.assertEqual(verdict("ioctl", "", "", "cuDevicePrimaryCtxRetain", "main"), "blocked")
        self.assertEqual(verdict("pthread_once", "", "cuInit", "main"), "hang")
        self.assertEqual(verdict("ioctl", "", "cuMemFree", "main"), "hang")

    def test_a_flaw_at_exit_shows_only_in_a_case_that_exits(self):
        report = self.report(1, "pack-1.1", "exit-1", flaw="crashes")
        self.assertEqual([result["verdict"] for result in report["results"]], ["pass", "fail"])

    def test_a_seed_repeats_its_numbers(self):
        def details(*options):
            return [r["detail"] for r in self.report(0, "pack-1.10", *options)["results"]]

        first, second = details("--seed", "5", "--repeat", "2")
        self.assertIn("[stress, seed 6]", self.output)
        self.assertNotEqual(first.split()[0], second.split()[0])
        self.assertEqual(details("--seed", "6"), [second])


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


class Hangs(samples.SampleSuite):
    def case_processes(self):
        def is_ours(process):
            try:
                return (process / "exe").readlink() == self.suite.resolve() / "run-case"
            except OSError:
                return False

        return [process for process in Path("/proc").glob("[0-9]*") if is_ours(process)]

    def assert_none_left(self):
        self.assertTrue(wait_until(lambda: not self.case_processes()))

    def test_a_hang_is_killed_with_its_children_and_shows_their_threads(self):
        result = self.result(0, "exit-3", flaw="hangs", CUPACT_TIME_LIMIT="5")
        self.assertEqual(result["verdict"], "hang")
        self.assertRegex(result["detail"], r"create_sample_stream|hangs\.so")
        self.assertGreaterEqual(result["detail"].count("(case)"), 2)
        self.assert_none_left()

    def test_an_interrupted_run_keeps_the_cases_that_had_finished(self):
        runner = self.start("pack-1.1", "exit-3", "-j", "1", "--json", "part.json", flaw="hangs")
        self.assertTrue(any("PACK-1.1" in line for line in runner.stdout))
        runner.terminate()
        runner.communicate()
        self.assertEqual(runner.returncode, 130)
        report = json.loads((self.folder / "part.json").read_text())
        self.assertEqual([result["id"] for result in report["results"]], ["PACK-1.1"])
        self.assertIn("EXIT-3.1", report["left_out"])

    def test_an_ended_run_leaves_no_process(self):
        # A shell starts background jobs with SIGINT ignored.
        self.addCleanup(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number, status in (signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9):
            with self.subTest(number):
                runner = self.start("exit-3", "--repeat", "9", "-j", "2", flaw="hangs")
                self.assertTrue(wait_until(lambda: len(self.case_processes()) == 4))
                runner.send_signal(number)
                _, errors = runner.communicate()
                self.assertEqual(runner.returncode, status)
                self.assertNotIn("Traceback", errors)
                self.assert_none_left()
