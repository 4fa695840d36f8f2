"""Follows own-adapter.md with an installed suite that has been moved, from an empty folder."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
import venv
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
NVCC = Path(os.environ["CUPACT_TEST_NVCC"])
DRIVER = os.environ["CUPACT_TEST_DRIVER"]


def setUpModule():
    global prefix
    scratch = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    install = [os.environ["CUPACT_TEST_CMAKE"], "--install", os.environ["CUPACT_TEST_BUILD"]]
    subprocess.run([*install, "--prefix", scratch / "first"], check=True, stdout=subprocess.DEVNULL)
    prefix = (scratch / "first").rename(scratch / "moved here")


class Guide(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()

    def conform(self, status, *arguments):
        command = [sys.executable, "-I", prefix / "bin/cupact-conform", "--driver", DRIVER]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(
            [*command, *arguments], cwd=self.folder, env=environment, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def report(self, status, *arguments):
        self.conform(status, *arguments, "--json", "r.json", "--html", "r.html")
        report = json.loads((self.folder / "r.json").read_text())
        self.assertIn(report["implementation"]["name"], (self.folder / "r.html").read_text())
        return report["implementation"], {one["id"]: one["verdict"] for one in report["results"]}

    def assert_cannot_run(self, cause, *arguments):
        (line,) = self.conform(2, *arguments).stderr.splitlines()
        self.assertRegex(line, cause)

    def edit(self, file, old, new):
        text = file.read_text()
        self.assertIn(old, text)
        file.write_text(text.replace(old, new))


class InPython(Guide):
    options = "--adapter", "adapter.py", "--python", "dev"

    def setUp(self):
        super().setUp()
        self.checkout = shutil.copytree(EXAMPLES / "python-adapter", self.folder / "checkout")
        self.adapter = (self.checkout / "adapter.py").rename(self.folder / "adapter.py")
        venv.create(self.folder / "dev", symlinks=True)
        (packages,) = self.folder.glob("dev/lib/*/site-packages")
        self.editable_install = packages / "tinycuda.pth"
        self.editable_install.write_text(str(self.checkout))

    def test_it_checks_the_checkout_and_leaves_the_environment_alone(self):
        before = set(self.folder.glob("dev/**/*"))
        facts, verdicts = self.report(0, "pack", "graph-1", *self.options)
        self.assertEqual(facts["file"], str(self.checkout / "tinycuda.py"))
        self.assertEqual(verdicts["PACK-3.1"], "pass")
        self.assertEqual(verdicts["PACK-5.2"], "fail")
        self.assertEqual(verdicts["GRAPH-1.1"], "unsupported")
        self.assertEqual(set(self.folder.glob("dev/**/*")), before)

    def test_a_missing_library(self):
        self.editable_install.unlink()
        self.assert_cannot_run("cannot import its library.*tinycuda", *self.options)

    def test_a_wrong_version(self):
        self.edit(self.adapter, "adapter_version = 1", "adapter_version = 2")
        self.assert_cannot_run("adapter_version is 2", *self.options)

    def test_an_adapter_that_raises(self):
        self.edit(self.adapter, "tinycuda.Module(ptx)", "tinycuda.Modul(ptx)")
        cause = r"the adapter failed in library_load.*Modul.*adapter.py, line \d+"
        self.assert_cannot_run(cause, "pack-3.1", *self.options)

    def test_an_unknown_rule(self):
        self.assert_cannot_run("no case matches 'PACK-99'", "PACK-99", *self.options)


class InC(Guide):
    options = "--adapter", "./runtime_api.so"

    def setUp(self):
        super().setUp()
        self.source = Path(shutil.copy(EXAMPLES / "c-adapter/runtime_api.c", self.folder))

    def build(self, *more):
        include = self.conform(0, "--include-dir").stdout.strip()
        self.assertTrue(Path(include).is_relative_to(prefix.resolve()))
        # NVIDIA's wheels have lib, where their nvcc looks in lib64.
        flags = ["-Xcompiler", "-fPIC,-Wall,-Wextra,-Werror", "-L", NVCC.parents[1] / "lib"]
        command = [NVCC, "-shared", *flags, "-I", include, "-o", "runtime_api.so", self.source]
        subprocess.run([*command, *more], cwd=self.folder, check=True)

    def test_it_builds_and_gets_a_report(self):
        self.build()
        arguments = "pack-3.1", "graph-1.1", *self.options
        if DRIVER != "gpu":  # The runtime API does not start on the model.
            self.assert_cannot_run("the model lacks cuGetExportTable", *arguments)
            return
        facts, verdicts = self.report(0, *arguments)
        self.assertEqual(facts["name"], "CUDA runtime API")
        self.assertEqual(verdicts, {"PACK-3.1": "pass", "GRAPH-1.1": "not-applicable"})

    def test_a_missing_library(self):
        self.build()
        gone = (self.folder / "runtime_api.so").rename(self.folder / "libgone.so")
        self.build("-Xlinker", "--no-as-needed", "-L.", "-lgone")
        gone.unlink()
        self.assert_cannot_run("cannot load.*libgone.so", *self.options)

    def test_a_wrong_version(self):
        self.edit(self.source, "= CONFORM_ADAPTER_VERSION", "= CONFORM_ADAPTER_VERSION + 1")
        self.build()
        self.assert_cannot_run("version 3", *self.options)
