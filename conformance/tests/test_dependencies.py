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

RUNTIME = "src/runtime"
# The runtime's folders, each of which may use those before it. The files at its top may use all.
LAYERS = ["core", "driver", "memory", "arguments", "code", "stream", "callback", "graph"]
LAYER_PARTS = [f"{RUNTIME}/{layer}" for layer in LAYERS]
MODULE = "src/python"
# The same for the Python module.
MODULE_LAYERS = ["core", "protocols", "frameworks", "streams", "arguments", "classes"]
MODULE_PARTS = [f"{MODULE}/{layer}" for layer in MODULE_LAYERS]

# Each part, with the parts or single files that it may use. A file belongs to the deepest.
MAY_USE = {
    "src/include": [],
    **{part: [PUBLIC_C, *LAYER_PARTS[:place]] for place, part in enumerate(LAYER_PARTS)},
    RUNTIME: [PUBLIC_C, *LAYER_PARTS],
    f"{MODULE}/cupact": [],
    **{
        part: [PUBLIC_C, PUBLIC_PYTHON, *MODULE_PARTS[:place]]
        for place, part in enumerate(MODULE_PARTS)
    },
    MODULE: [PUBLIC_C, *MODULE_PARTS],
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
    "cupact._frameworks": "src/python/frameworks",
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
    for top in RUNTIME, MODULE:
        if user.is_relative_to(top) and Path(top, name) in FILES:
            return [Path(top, name)]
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


def code_of(file):
    return re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", (ROOT / file).read_text(), flags=re.DOTALL)


def words_of(code):
    """The names in C code, but not the members of structs."""
    return set(re.findall(r"(?<![\w.])(?<!->)[A-Za-z_]\w*", code))


def runtime_modules():
    """For each C file of the runtime, the others whose functions or variables it uses."""
    files = sorted(file for file in FILES if file.is_relative_to(RUNTIME))
    sources = {file: code_of(file) for file in files if file.suffix == ".c"}
    headers = "\n".join(code_of(file) for file in files if file.suffix == ".h")
    # A file also uses whatever the headers' macros and inline functions use for it.
    inlined = dict(re.findall(r"^#define (\w+)((?:.*\\\n)*.*)", headers, re.MULTILINE))
    inlined |= re.findall(r"^static inline .*?(\w+)\(((?:.*\n)+?)}", headers, re.MULTILINE)
    definition = r"^(?!.*\bstatic\b|typedef|struct)[\w(].*?[ *](\w+)(?:\([^;{]*\) {|(?: =.*)?;)$"
    homes = {
        name: file
        for file, code in sources.items()
        for name in re.findall(definition, code, re.MULTILINE)
    }
    modules = {}
    for file, code in sources.items():
        words, seen = words_of(code), set()
        while unseen := words & inlined.keys() - seen:
            seen |= unseen
            words = words.union(*(words_of(inlined[name]) for name in unseen))
        modules[file] = {homes[word] for word in words & homes.keys()} - {file}
    return modules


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

    def test_calls_between_the_runtimes_files_are_found(self):
        used = runtime_modules()[Path(RUNTIME, "stream/fill.c")]
        # Through a public function, through a macro, and through an inline function.
        expected = "code/library.c", "driver/driver_scope.c", "core/sync.c"
        self.assertLessEqual({Path(RUNTIME, name) for name in expected}, used)

    def test_the_runtimes_files_call_one_way(self):
        modules = runtime_modules()
        upward = [(a, b) for a in modules for b in modules[a] if not is_allowed(a, b)]
        self.assertEqual(upward, [])
        self.assertCountEqual(graphlib.TopologicalSorter(modules).static_order(), modules)

    def test_the_python_modules_files_include_one_way(self):
        """Each has its own header, so its includes show all that it calls."""
        modules = {}
        for file in FILES:
            if file.is_relative_to(MODULE) and file.suffix != ".py":
                used = {candidates[0].with_suffix("") for candidates in uses(file)}
                modules.setdefault(name := file.with_suffix(""), set()).update(used - {name})
        self.assertIn(Path(MODULE, "protocols/read"), modules[Path(MODULE, "protocols/read_host")])
        graphlib.TopologicalSorter(modules).prepare()

    def test_a_macro_of_the_runtime_returns_only_if_its_name_says_so(self):
        code = "\n".join(code_of(file) for file in FILES if file.is_relative_to(RUNTIME))
        macros = re.findall(r"^#define (\w+)((?:.*\\\n)*.*)", code, re.MULTILINE)
        returning = {name for name, body in macros if re.search(r"\b(return\b|TRY)", body)}
        self.assertIn("TRY_SCOPE", returning)
        self.assertEqual([name for name in returning if not name.startswith("TRY")], [])

    def test_the_runtime_knows_nothing_of_python(self):
        runtime = (f for f in FILES if f.is_relative_to(RUNTIME) or f.is_relative_to(PUBLIC_C))
        self.assertEqual([file for file in runtime if "Python.h" in included_by(file)], [])

    def test_what_is_installed_needs_only_the_standard_library(self):
        for package in "cupact", "cupact_bridge", "cupact_conform":
            files = [f for f in FILES if f.suffix == ".py" and f.is_relative_to(PACKAGES[package])]
            tops = {name.split(".")[0] for f in files for dots, name in imported_by(f) if not dots}
            self.assertEqual(tops - sys.stdlib_module_names - {package}, set(), package)
