"""An installed prefix that has moved, and a project that fetches the sources."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from user import NVCC

LINKAGES = "shared", "static"


class TestMovedPrefix:
    @pytest.fixture(scope="class")
    @classmethod
    def prefix(cls, user):
        """Built by ./conform, which finds an old Toolkit first and so fetches NVIDIA's wheels."""
        old_toolkit = user.folder / "old toolkit"
        (old_toolkit / "include").mkdir(parents=True)
        (old_toolkit / "include/cuda.h").write_text("#define CUDA_VERSION 11080\n")
        clone = user.clone()
        output = user.run(clone / "conform", "--list", CMAKE_PREFIX_PATH=str(old_toolkit))
        assert "NVIDIA's wheels" in output
        user.run("cmake", "--install", clone / "build/conform", "--prefix", user.folder / "first")
        shutil.rmtree(clone)
        return (user.folder / "first").rename(user.folder / "moved here")

    def test_the_suite(self, user, prefix):
        user.assert_suite_passes(prefix / "bin/cupact-conform")

    def test_the_watch(self, user, prefix):
        user.assert_watch_finds(prefix / "bin/cupact-watch")

    def test_find_package(self, user, prefix):
        build = user.build_consumer(f"-DCMAKE_PREFIX_PATH={prefix}")
        for linkage in LINKAGES:
            user.assert_launches(build / linkage, linkage, prefix / "lib/cupact/model")
        assert "NODELETE" in user.dynamic_section(build / "libplugin.so")

    @pytest.mark.parametrize(
        ("package", "linkage"), [("cupact", "shared"), ("cupact-static", "static")]
    )
    def test_pkg_config(self, user, prefix, package, linkage):
        path = str(prefix / "lib/pkgconfig")
        flags = user.run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=path)
        user.run("gcc", "consumer/launch.c", *shlex.split(flags), "-o", linkage)
        libraries = prefix / "lib/cupact/model", prefix / "lib"
        user.assert_launches(user.folder / linkage, linkage, *libraries)

    @pytest.mark.parametrize("header", ["cupact.h", "cupact_adapter.h"])
    @pytest.mark.parametrize("standard", ["c11", "c23", "c++11", "c++17", "c++20", "c++23"])
    def test_a_header_has_no_warnings(self, user, prefix, header, standard):
        warnings = "all extra pedantic conversion sign-conversion shadow cast-qual undef error"
        if "++" in standard:
            language, more = "c++", "old-style-cast zero-as-null-pointer-constant useless-cast"
        else:
            language, more = "c", "strict-prototypes"
        flags = [f"-W{name}" for name in f"{warnings} {more}".split()]
        source = "-x", language, "-include", prefix / "include" / header, os.devnull
        user.run("gcc", "-fsyntax-only", f"-std={standard}", *flags, *source)


class TestFetchContent:
    @pytest.fixture(scope="class")
    @classmethod
    def build(cls, user):
        """With settings of its own, which reach cupact's targets too."""
        return user.build_consumer(
            f"-DCUPACT_URL={user.repository.as_uri()}",
            f"-DCUDAToolkit_ROOT={NVCC.parents[1]}",
            f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={user.folder / 'libraries'}",
            "-DCMAKE_C_FLAGS=-Werror -flto",
            "-DCMAKE_UNITY_BUILD=ON",
            "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        )

    @pytest.mark.parametrize("linkage", LINKAGES)
    def test_it_runs(self, user, build, linkage):
        user.assert_launches(build / linkage, linkage, os.environ["CUPACT_TEST_MODEL"])

    def test_it_builds_only_the_runtime(self, user, build):
        sources = build / "_deps/cupact-src"
        compiled = [Path(entry["file"]) for entry in compile_commands(build)]
        ours = [file for file in compiled if sources in file.parents]
        assert ours and all(sources / "src/runtime" in file.parents for file in ours)
        assert "Python_EXECUTABLE" not in (build / "CMakeCache.txt").read_text()
        assert "Total Tests: 0" in user.run("ctest", "--test-dir", build, "--show-only")

    def test_it_leaves_the_settings_alone(self, user, build):
        (entry,) = (one for one in compile_commands(build) if "shared.dir" in one["command"])
        flags = {word for word in shlex.split(entry["command"]) if word.startswith("-")}
        assert flags == {"-Werror", "-flto", f"-I{build}/_deps/cupact-src/src/include", "-o", "-c"}
        assert (user.folder / "libraries/libcupact.so").exists()


def compile_commands(build):
    return json.loads((build / "compile_commands.json").read_text())
