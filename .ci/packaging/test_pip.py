"""Each way to install with pip, once the sources are gone."""

import shutil
import sys
from pathlib import Path

import pytest
from user import EXAMPLES


class Installed:
    @pytest.fixture(scope="class")
    @classmethod
    def commands(cls, user):
        user.run(sys.executable, "-m", "venv", "env")
        user.run("env/bin/python", "-m", "pip", "install", cls.requirement(user))
        shutil.rmtree(user.repository)
        return user.folder / "env/bin"

    def test_the_suite(self, user, commands):
        user.assert_suite_passes(commands / "cupact-conform")

    def test_the_module_in_the_suite(self, user, commands):
        user.assert_suite_passes(commands / "cupact-conform", "pack", "--adapter", "python")

    def test_the_watch(self, user, commands):
        user.assert_watch_finds(commands / "cupact-watch")

    def test_an_example(self, user, commands):
        include = Path(user.run(commands / "cupact-conform", "--include-dir").strip())
        example = shutil.copy(EXAMPLES / "graph_replay.py", user.folder)
        model = str(include / "../lib/cupact/model")
        output = user.run(commands / "python", example, "saxpy.ptx", LD_LIBRARY_PATH=model)
        assert output == "total: 91.0\n"

    def test_the_module_keeps_its_runtime_to_itself(self, user, commands):
        (module,) = commands.parent.glob("lib/*/site-packages/cupact/_native*.so")
        symbols = user.run("nm", "--dynamic", "--defined-only", "--format=posix", module)
        assert [line.split()[0] for line in symbols.splitlines()] == ["PyInit__native"]
        assert "NODELETE" in user.dynamic_section(module)

    def test_it_has_types_and_needs_no_other_package(self, commands):
        (packages,) = commands.parent.glob("lib/*/site-packages")
        assert {"py.typed", "_native.pyi"} <= {file.name for file in packages.glob("cupact/*")}
        installed = {folder.name.split("-")[0] for folder in packages.glob("*.dist-info")}
        assert installed - {"pip", "setuptools"} == {"cupact"}


class TestWheelFromSdist(Installed):
    @staticmethod
    def requirement(user):
        clone = user.clone()
        # With no option, it makes the sdist and builds the wheel from that alone.
        user.run(sys.executable, "-m", "build", "--outdir", "dist", clone)
        shutil.rmtree(clone)
        (wheel,) = user.folder.glob("dist/*.whl")
        return wheel


class TestGitUrl(Installed):
    @staticmethod
    def requirement(user):
        return f"git+{user.repository.as_uri()}"
