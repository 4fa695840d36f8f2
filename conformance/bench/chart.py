"""Draws the overhead of a launch from Python, as SVG."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from record import BORROWED, Run

_TITLE = "Microseconds that a launch from Python takes above the bare driver's. Shorter is better."
_CONTESTS = [
    "Python: launch with 4 numbers and addresses",
    "Python: launch with 2 PyTorch tensors and 2 numbers",
    "Python: launch with 2 CuPy arrays and 2 numbers",
]
_OURS = "cupact", BORROWED
_WIDTH, _LINE, _BARS_AT, _LONGEST_BAR = 680, 19, 205, 420


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> None:
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    ElementTree.SubElement(parent, tag, named).text = text


def _overheads(run: Run, title: str) -> list[tuple[float, str]]:
    figures = run["contests"][title]["figures"].get("", {}) if title in run["contests"] else {}
    return sorted(
        (figure["overhead"], name)
        for name, figure in figures.items()
        if "overhead" in figure and (name in _OURS or not name.startswith("cupact"))
    )


def svg(run: Run) -> str:
    groups = {title: bars for title in _CONTESTS if (bars := _overheads(run, title))}
    largest = max([1, *(overhead for bars in groups.values() for overhead, _ in bars)])
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img"})
    root.attrib |= {"font-family": "sans-serif", "font-size": "13", "fill": "#222"}
    _add(root, "title", _TITLE)
    # An image cannot take the page's colours, so it brings its own ground.
    _add(root, "rect", width="100%", height="100%", rx=6, fill="#fff")
    y = _LINE + 4
    _add(root, "text", _TITLE, x=12, y=y)
    for title, bars in groups.items():
        y += _LINE + 12
        _add(
            root, "text", title.removeprefix("Python: launch with "), x=12, y=y, font_weight="bold"
        )
        for overhead, name in bars:
            y += _LINE
            length = round(max(overhead, 0) / largest * _LONGEST_BAR, 1)
            colour = "#1a66c2" if name in _OURS else "#9aa3ad"
            _add(root, "text", name, x=_BARS_AT - 8, y=y, text_anchor="end")
            _add(root, "rect", x=_BARS_AT, y=y - 11, width=length, height=13, fill=colour)
            _add(root, "text", f"{overhead:.2f}", x=round(_BARS_AT + length + 6), y=y)
    height = y + 14
    root.attrib |= {
        "viewBox": f"0 0 {_WIDTH} {height}",
        "width": str(_WIDTH),
        "height": str(height),
    }
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"
