"""Shows the files that rules point to as pages of the site, with a link for each line."""

from collections.abc import Iterable, Iterator

import checkout
from cupact_conform.pages import markup
from sphinx.application import Sphinx
from sphinx.highlighting import PygmentsBridge


def address(file: str, line: int) -> str:
    """From the site's root."""
    return f"source/{file}.html#line-{line}"


def add(app: Sphinx, files: Iterable[str]) -> None:
    def pages(_: Sphinx) -> Iterator[tuple[str, dict[str, str], str]]:
        for file in files:
            text = (checkout.ROOT / file).read_text(encoding="utf-8")
            language = "python" if file.endswith(".py") else "c"
            code = PygmentsBridge().highlight_block(text, language, force=True, linespans="line")
            heading = markup.html(markup.tag("h1", file))
            yield f"source/{file}", {"title": file, "body": heading + code}, "page.html"

    app.connect("html-collect-pages", pages)
