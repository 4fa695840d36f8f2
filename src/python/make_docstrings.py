"""Writes the stub's docstrings as C macros, so that help() and the reference have one source.

Usage: make_docstrings.py STUB HEADER
"""

import ast
import json
import sys
from collections.abc import Iterator
from pathlib import Path


def signature(name: str, function: ast.FunctionDef) -> str:
    """The first line of a docstring, as `inspect.signature()` reads it for a built-in."""
    for parameter in ast.walk(function.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    text = ast.unparse(function.args).replace("self", "$self", 1)
    return f"{name}({text.removeprefix('cls, ')})\n--\n\n"


def docstrings(owner: str, body: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            is_property = "property" in map(ast.unparse, node.decorator_list)
            first_line = "" if is_property else signature(node.name, node)
            yield f"{owner}_{node.name}", first_line + (ast.get_docstring(node) or "")
        elif isinstance(node, ast.ClassDef):
            members = dict(docstrings(node.name, node.body))
            first_line, mark, new = members.pop(f"{node.name}___new__", "").partition("\n--\n\n")
            text = f"{ast.get_docstring(node) or ''}\n\n{new}".strip()
            yield node.name, first_line.replace("__new__", node.name) + mark + text
            yield from members.items()


if __name__ == "__main__":
    stub, header = map(Path, sys.argv[1:])
    found = docstrings("cupact", ast.parse(stub.read_bytes()).body)
    header.write_text("".join(f"#define DOC_{name} {json.dumps(text)}\n" for name, text in found))
