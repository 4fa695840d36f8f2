"""Builds HTML as a tree, in which a string is always text."""

import xml.etree.ElementTree as ET
from pathlib import Path

from ..reports import legal_text

FOLDER = Path(__file__).parent
Node = ET.Element


def tag(name: str, /, *children: Node | str, **attributes: str) -> Node:
    """`tag("td.wide", "x", aria_label="y")` is <td class="wide" aria-label="y">x</td>."""
    name, *classes = name.split(".")
    node = Node(name, {key.replace("_", "-"): legal_text(text) for key, text in attributes.items()})
    if classes:
        node.set("class", " ".join(classes))
    for child in children:
        if not isinstance(child, str):
            node.append(child)
        elif len(node):
            node[-1].tail = (node[-1].tail or "") + legal_text(child)
        else:
            node.text = (node.text or "") + legal_text(child)
    return node


def html(node: Node) -> str:
    return ET.tostring(node, encoding="unicode", method="html")


def asset(name: str) -> str:
    return (FOLDER / name).read_text(encoding="utf-8")


def write_page(file: Path, title: str, *body: Node) -> None:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag(
            "meta", name="viewport", content="width=device-width, initial-scale=1, minimum-scale=1"
        ),
        tag("title", title),
        tag("style", asset("marks.css"), asset("page.css")),
    )
    page = tag("html", head, tag("body", *body), lang="en")
    file.write_text(f"<!DOCTYPE html>\n{html(page)}\n", encoding="utf-8")
