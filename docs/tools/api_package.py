"""Reads the interface of the Python package from its stubs and sources. It imports nothing."""

import ast
from itertools import pairwise
from pathlib import Path

from api_entry import Entry, Interface

# Any other name with an underscore is listed only if it has a docstring.
_CALLED_BY_USERS = {"__new__", "__call__", "__getitem__", "__await__"}


def read(package: Path) -> Interface:
    stubs = ast.parse((package / "_native.pyi").read_text(encoding="utf-8"))
    sources = (ast.parse(file.read_text(encoding="utf-8")) for file in package.glob("*.py"))
    classes = [node for tree in sources for node in tree.body if isinstance(node, ast.ClassDef)]
    titles = ("Classes", "Functions", "Constants", "Exceptions", "Types in signatures")
    sections: dict[str, list[Entry]] = {title: [] for title in titles}
    for entry in _entries([*stubs.body, *classes]):
        sections[_section_of(entry)].append(entry)
    return Interface(ast.get_docstring(stubs) or "", sections)


def _section_of(entry: Entry) -> str:
    if entry.name.startswith("_"):
        return "Classes" if entry.members else "Types in signatures"
    titles = {"py:class": "Classes", "py:function": "Functions", "py:exception": "Exceptions"}
    return titles.get(entry.directive, "Constants")


def _entries(body: list[ast.stmt], owner: str = "") -> list[Entry]:
    found = []
    for node, following in pairwise([*body, ast.Pass()]):
        if isinstance(node, ast.ClassDef):
            entry = _class(node)
        elif isinstance(node, ast.FunctionDef):
            entry = _function(node, owner)
        elif isinstance(node, ast.AnnAssign):
            entry = _variable(node, ast.get_docstring(ast.Module([following], [])) or "", owner)
        else:
            continue
        name = entry.name.rpartition(".")[2]
        is_dunder = name.startswith("__") and bool(entry.text)
        is_type = not owner and bool(entry.text)
        if not name.startswith("_") or name in _CALLED_BY_USERS or is_dunder or is_type:
            found.append(entry)
    return found


def _class(node: ast.ClassDef) -> Entry:
    is_exception = node.name.endswith(("Error", "Warning"))
    bases = [base.id for base in node.bases if isinstance(base, ast.Name) and base.id != "Protocol"]
    text = ast.get_docstring(node) or ""
    directive = "py:exception" if is_exception else "py:class"
    entry = Entry(directive, node.name, node.name, text, members=_entries(node.body, node.name))
    for constructor in [member for member in entry.members if member.name.endswith(".__new__")]:
        entry.members.remove(constructor)
        entry.declaration += constructor.declaration.removeprefix("__new__").rpartition(" ->")[0]
        entry.text = f"{entry.text} {constructor.text}".strip()
        entry.is_function = True
    if bases and entry.text:
        entry.text += f"\n\nBases: {', '.join(f'{{py:class}}`{base}`' for base in bases)}"
    return entry


def _function(node: ast.FunctionDef, owner: str) -> Entry:
    name, text = f"{owner}.{node.name}".lstrip("."), ast.get_docstring(node) or ""
    result = ast.unparse(node.returns) if node.returns else "None"
    decorators = {ast.unparse(decorator) for decorator in node.decorator_list}
    if "property" in decorators:
        return Entry("py:property", name, node.name, text, options=[f":type: {result!r}"])
    options = [":staticmethod:"] if "staticmethod" in decorators else []
    if owner and not options:
        del (node.args.posonlyargs or node.args.args)[0]
    declaration = f"{node.name}({ast.unparse(node.args)}) -> {result}"
    return Entry("py:method" if owner else "py:function", name, declaration, text, True, options)


def _variable(node: ast.AnnAssign, text: str, owner: str) -> Entry:
    name, annotation = ast.unparse(node.target), ast.unparse(node.annotation)
    if annotation == "TypeAlias" and node.value:
        return Entry(
            "py:type", name, name, text, options=[f":canonical: {ast.unparse(node.value)}"]
        )
    directive = "py:attribute" if owner else "py:data"
    return Entry(directive, name, name, text, options=[f":type: {annotation}"])
