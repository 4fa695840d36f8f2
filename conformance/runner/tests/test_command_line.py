"""Selection, and each way in which a run cannot start."""

import samples
from cupact_conform import session
from cupact_conform.errors import CannotRun
from cupact_conform.process import Outcome


class Selection(samples.SampleSuite):
    def listed(self, *numbers):
        return [line.split()[0] for line in self.conform(0, "--list", *numbers).splitlines()]

    def test_numbers_are_read_as_people_type_them(self):
        for numbers in ["Pack-5"], ["pack-5.1"], ["PACK5"], ["pack", "5"], [" pack_05. "]:
            with self.subTest(numbers):
                self.assertEqual(self.listed(*numbers), ["PACK-5.1"])

    def test_a_prefix_ends_at_a_whole_number(self):
        self.assertEqual(self.listed("PACK-1.1"), ["PACK-1.1"])
        self.assertEqual(self.listed("PACK-1"), ["PACK-1.1", "PACK-1.10"])

    def test_order_is_the_policy_s_and_nothing_comes_twice(self):
        self.assertEqual(
            self.listed("driver-1,pack-2", "obj", "OBJ-1.1"), ["OBJ-1.1", "PACK-2.1", "DRIVER-1.1"]
        )

    def test_a_profile_narrows_the_selection(self):
        self.assertEqual(self.listed("pack", "--profile", "Arguments"), ["PACK-5.1", "PACK-7.1"])
        self.assertNotIn("DRIVER-1.1", self.listed("--profile", "core"))
        self.assert_cannot_run("core has no case of graph", "graph", "--profile", "core")
        self.assert_cannot_run("ownership", "--profile", "all")

    def test_unknown_number(self):
        for number in "PACK-99", "PAC", "PACK-5.1.1", "*":
            self.assert_cannot_run(repr(number), "obj", number)

    def test_a_range_is_not_taken_for_a_case(self):
        for number in "PACK-1-10", "PACK-1..10", "PACK-1 10", "PACK-1/10":
            self.assert_cannot_run("name each in full", number)


class CannotStart(samples.SampleSuite):
    def test_bad_options(self):
        self.assert_cannot_run("above 0", "-j", "0")
        self.assert_cannot_run("whole number", "--seed", "x")
        self.assert_cannot_run("no folder 'absent'", "--json", "absent/report.json")
        self.assert_cannot_run("CUPACT_TIME_LIMIT", CUPACT_TIME_LIMIT="soon")

    def test_bad_adapters(self):
        self.assert_cannot_run("version 3", flaw="wrong_version")
        self.assert_cannot_run("`drop`", flaw="no_drop")
        self.assert_cannot_run("did not start: first line second line", flaw="no_start")
        self.assert_cannot_run("failed in stream_create", "obj", flaw="broken")
        self.assert_cannot_run("nor built in (", "--adapter", "absent")
        self.assert_cannot_run("cannot load", "--adapter", self.program)
        self.assert_cannot_run("does not export", "--adapter", self.suite / "model/libcuda.so.1")

    def test_a_gpu_older_than_the_kernels(self):
        def facts(capability):
            given = {"kind": "gpu", "device": "Some GPU", "compute_capability": capability}
            return session._driver(Outcome(0, 0, [("driver", *pair) for pair in given.items()], ""))

        for capability in "7.5", "10.0":
            self.assertEqual(facts(capability)["compute_capability"], capability)
        with self.assertRaisesRegex(CannotRun, "Some GPU has compute capability 7.0.* need 7.5"):
            facts("7.0")

    def test_the_model_never_passes_for_a_gpu(self):
        for driver in "gpu", "auto":
            self.assert_cannot_run(
                "is the model's", "--driver", driver, LD_LIBRARY_PATH=str(self.suite / "model")
            )

    def test_another_library_is_not_put_on_the_model_unasked(self):
        self.conform(2, "--driver", "auto", flaw="none", CUDA_VISIBLE_DEVICES="")
        self.assertRegex(self.errors, "no NVIDIA driver|GPU is unusable|does not load")
