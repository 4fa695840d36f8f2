"""Reads the interface of a C header, with libclang."""

import re
import subprocess
from pathlib import Path

from api_entry import Entry, Interface
from clang import cindex  # type: ignore[import-untyped]
from sphinx.errors import ExtensionError

_SECTION = re.compile(r"/\* ---- (.+?) ----(.*)\*/", re.DOTALL)
_KIND = cindex.CursorKind


def read(header: Path) -> Interface:
    unit = _parse(header)
    source = header.read_bytes()
    tokens = unit.get_tokens(extent=unit.get_extent(str(header), (0, len(source))))
    comments = {t.extent.end.line: t.spelling for t in tokens if t.kind.name == "COMMENT"}
    cursors = {
        cursor.extent.start.line: cursor
        for cursor in unit.cursor.get_children()
        if str(cursor.location.file) == str(header)
        and cursor.kind in (_KIND.FUNCTION_DECL, _KIND.TYPEDEF_DECL, _KIND.MACRO_DEFINITION)
    }
    sections: dict[str, list[Entry]] = {}
    notes = []
    entries: list[Entry] = []
    for line in sorted(comments.keys() | cursors.keys()):
        if cursor := cursors.get(line):
            code = source[cursor.extent.start.offset : cursor.extent.end.offset].decode()
            above = comments.get(line - 1, "")
            text = _linked(_plain(above[3:-2])) if above.startswith("/** ") else ""
            entries += _entries(cursor, code, text)
        elif section := _SECTION.fullmatch(comments[line]):
            entries = sections.setdefault(section[1], [])
            notes.append((section[1], _linked(_plain(section[2]))))
    title_and_preface = _plain(comments[min(comments)][2:-2])
    return Interface(_linked(title_and_preface.partition("\n\n")[2]), sections, dict(notes))


def _parse(header: Path) -> cindex.TranslationUnit:
    # libclang's wheel lacks stddef.h and its kin.
    builtins = subprocess.check_output(["gcc", "-print-file-name=include"], text=True).strip()
    unit = cindex.Index.create().parse(
        str(header),
        ["-xc", "-ffreestanding", "-isystem", builtins],
        options=cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    if errors := [str(d) for d in unit.diagnostics if d.severity >= cindex.Diagnostic.Error]:
        raise ExtensionError("\n".join(errors))
    return unit


def _entries(cursor: cindex.Cursor, code: str, text: str) -> list[Entry]:
    name = cursor.spelling
    if cursor.kind == _KIND.FUNCTION_DECL:
        declaration = " ".join(code.partition("{")[0].removeprefix("static inline").split())
        return [Entry("c:function", name, declaration, text, is_function=True)]
    if cursor.kind == _KIND.MACRO_DEFINITION:
        value = code.removeprefix(name)
        is_constant = value.startswith(" ")
        return (
            [Entry("c:macro", name, name, f"{text} Value: `{value.strip()}`")]
            if is_constant
            else []
        )
    if "{" in code:
        code = re.sub(r"/\*\*< (.*) \*/", r"// \1", code)
        return [Entry("c:type", name, name, f"{text}\n\n```c\n{code};\n```")]
    is_opaque = code.startswith("typedef struct")
    return [Entry("c:type", name, name if is_opaque else code.removeprefix("typedef "), text)]


def _plain(comment: str) -> str:
    return re.sub(r"^ \* ?", "", comment, flags=re.MULTILINE).strip()


def _linked(text: str) -> str:
    text = re.sub(r"\b(cupact_\w+)\(\)", r"{c:func}`\1`", text)
    return re.sub(r"\bCUPACT_\w+", r"`\g<0>`", text)
