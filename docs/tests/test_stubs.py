"""The Python reference comes from the stubs, so they must have all that the module has."""

import tempfile
import unittest
from pathlib import Path

import api_package
from cupact import _native

PACKAGE = Path(__file__).resolve().parents[2] / "src/python/cupact"


def public(names):
    return {name for name in names if not name.startswith("_")}


class Stubs(unittest.TestCase):
    def test_they_list_what_the_module_has(self):
        sections = api_package.read(PACKAGE).sections.values()
        entries = {entry.name: entry for section in sections for entry in section}
        self.assertEqual(public(entries), public(dir(_native)) | {"Completion"})
        for name, entry in entries.items():
            kind = getattr(_native, name, None)
            if isinstance(kind, type) and not issubclass(kind, tuple):
                listed = public(member.name.rpartition(".")[2] for member in entry.members)
                own = public(vars(kind)) - public(vars(kind.__base__))
                self.assertEqual(listed, own, name)

    def test_a_function_needs_a_description_and_its_thread_safety(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "_native.pyi").write_text(
            'def whole():\n    "Works. [concurrent]"\n'
            'def bare():\n    "[anywhere]"\n'
            'class Thing:\n    def unmarked(self):\n        "Works."\n'
        )
        self.assertEqual(
            api_package.read(folder).gaps(),
            [
                "Thing.unmarked has no thread safety, such as [concurrent]",
                "bare has no description",
            ],
        )
