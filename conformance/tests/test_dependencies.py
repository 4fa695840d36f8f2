"""The tree's includes and imports run one way, as the map in AGENTS.md says."""

import ast
import graphlib
import re
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENTRY = "conformance/cases/harness/entry.h"
KERNELS, MODEL_CONTROLS = "conformance/kernels", "conformance/model/model.h"
INTERPOSER = "conformance/interposer/interposer.h"
HARNESS = ["conformance/cases/harness", "conformance/observer", MODEL_CONTROLS]
BRIDGE, RUNNER = "conformance/adapters/bridge", "conformance/runner"
PUBLIC_C, PUBLIC_PYTHON = "src/include", "src/python/cupact/__init__.py"

# Each part, with the parts or single files that it may use. A file belongs to the deepest.
MAY_USE = {
    "src/include": [],
    "src/runtime": [PUBLIC_C],
    "src/python": [PUBLIC_C],
    "src/tests": [PUBLIC_C, PUBLIC_PYTHON, KERNELS, MODEL_CONTROLS],
    "conformance/include": [],
    "conformance/kernels": [],
    "conformance/interposer": [],
    "conformance/model": [KERNELS, INTERPOSER],
    "conformance/observer": [INTERPOSER, MODEL_CONTROLS],
    "conformance/cases/harness": ["conformance/include", "conformance/observer", MODEL_CONTROLS],
    "conformance/cases/fixtures": [*HARNESS, KERNELS],
    "conformance/cases": ["conformance/cases/fixtures", "conformance/cases/harness/harness.h"],
    "conformance/runner": [ENTRY],
    "conformance/watch": [INTERPOSER, RUNNER],
    "conformance/runner/tests": [RUNNER, "conformance/cases/case.h", "conformance/include"],
    "conformance/adapters/reference": ["conformance/include", PUBLIC_C],
    "conformance/adapters/runtime_api": ["conformance/include"],
    "conformance/adapters/bridge": [ENTRY, "src/python/protocols/dlpack.h"],
    "conformance/adapters/python": [f"{BRIDGE}/cupact_bridge/__init__.py", PUBLIC_PYTHON],
    "conformance/adapters/faulty": [
        "conformance/adapters/reference",
        "conformance/adapters/python",
        f"{BRIDGE}/cupact_bridge/__init__.py",
        PUBLIC_PYTHON,
        RUNNER,  # For catch.py, which runs them.
    ],
    "conformance/bench": [PUBLIC_C, PUBLIC_PYTHON, "src/python/protocols/dlpack.h"],
    "conformance/renew": [],
    "conformance/results": ["conformance/watch/cupact_watch/__init__.py"],
    "conformance/tests": [],
    "docs": [PUBLIC_C, PUBLIC_PYTHON, "conformance/include", BRIDGE, RUNNER],
}
# Each package's folder. Other modules are found by their file's name.
PACKAGES = {
    "cupact": "src/python/cupact",
    "cupact_adapters": "conformance/adapters/python",
    "cupact_bridge": f"{BRIDGE}/cupact_bridge",
    "cupact_conform": f"{RUNNER}/cupact_conform",
    "cupact_watch": "conformance/watch/cupact_watch",
}
SUFFIXES = {".c", ".h", ".cc", ".cpp", ".hpp", ".cu", ".cuh", ".inc", ".py"}
FILES = {
    file.relative_to(ROOT)
    for top in ("src", "conformance", "docs")
    for file in (ROOT / top).rglob("*")
    if file.suffix in SUFFIXES
}


def part_of(file):
    return next((str(folder) for folder in file.parents if str(folder) in MAY_USE), None)


def is_allowed(user, used):
    allowed = [part_of(user), *MAY_USE.get(part_of(user), [])]
    return part_of(used) in allowed or str(used) in allowed


def files_named(name, user):
    """The one beside the user, or else each in the tree that it could mean."""
    beside = user.parent / name
    return [beside] if beside in FILES else [f for f in FILES if f.name == Path(name).name]


def included_by(file):
    return re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', (ROOT / file).read_text(), re.MULTILINE)


def imported_by(file):
    """Each import's count of leading dots, and its dotted name."""
    for node in ast.walk(ast.parse((ROOT / file).read_text())):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{alias.name}") for alias in node.names)


def files_imported(dots, name, user):
    top, *rest = words = name.strip(".").split(".")
    if dots:
        folder = user.parents[dots - 1]
    elif top in PACKAGES:
        folder, words = Path(PACKAGES[top]), rest
    elif top in sys.stdlib_module_names:
        return []
    else:  # An adapter is named after its library, and does not hide it.
        return [f for f in files_named(f"{top}.py", user) if str(f.parent) not in PACKAGES.values()]
    paths = [folder.joinpath(*words[:length]) for length in range(len(words), -1, -1)]
    files = (file for path in paths for file in (path.with_suffix(".py"), path / "__init__.py"))
    return [next(file for file in files if file in FILES)]


def uses(file):
    """For each include or import of something in the tree, the files that it could mean."""
    if file.suffix == ".py":
        found = (files_imported(dots, name, file) for dots, name in imported_by(file))
    else:
        found = (files_named(name, file) for name in included_by(file))
    return [candidates for candidates in found if candidates]


class Dependencies(unittest.TestCase):
    maxDiff = None

    def test_includes_and_imports_are_found(self):
        self.assertIn([Path(ENTRY)], uses(Path(RUNNER, "run_case.c")))
        self.assertIn([Path(PUBLIC_PYTHON)], uses(Path("conformance/adapters/python/python.py")))
        self.assertFalse(is_allowed(Path("src/runtime/any.c"), Path(MODEL_CONTROLS)))

    def test_every_file_is_in_a_part(self):
        self.assertEqual([file for file in FILES if not part_of(file)], [])

    def test_a_part_uses_only_what_it_may(self):
        breaches = [
            f"{file} uses {candidates[0]}"
            for file in sorted(FILES)
            for candidates in uses(file)
            if not any(is_allowed(file, used) for used in candidates)
        ]
        self.assertEqual(breaches, [])

    def test_no_parts_may_use_each_other(self):
        graph = {part: {part_of(Path(one, "any")) for one in MAY_USE[part]} for part in MAY_USE}
        self.assertCountEqual(graphlib.TopologicalSorter(graph).static_order(), MAY_USE)

    def test_the_runtime_knows_nothing_of_python(self):
        runtime = (file for file in FILES if part_of(file) in ("src/runtime", PUBLIC_C))
        self.assertEqual([file for file in runtime if "Python.h" in included_by(file)], [])

    def test_what_is_installed_needs_only_the_standard_library(self):
        for package in "cupact", "cupact_bridge", "cupact_conform":
            files = [f for f in FILES if f.suffix == ".py" and f.is_relative_to(PACKAGES[package])]
            tops = {name.split(".")[0] for f in files for dots, name in imported_by(f) if not dots}
            self.assertEqual(tops - sys.stdlib_module_names - {package}, set(), package)
