"""Makes each number of a rule or a case in running text a link to its rule."""

import re

from docutils import nodes
from sphinx.application import Sphinx

_NUMBER = re.compile(r"\b([A-Z]+-\d+(?:\.\d+)?)\b")


def _link_numbers(app: Sphinx, document: nodes.document, page: str) -> None:
    labels = app.env.domains.standard_domain.labels

    def linked(words: str) -> nodes.Node:
        label = labels.get(words.partition(".")[0].lower()) if _NUMBER.fullmatch(words) else None
        if not label:
            return nodes.Text(words)
        target = f"{app.builder.get_relative_uri(page, label[0])}#{label[1]}"
        return nodes.reference("", words, refuri=target, internal=True, classes=["rule-number"])

    for paragraph in document.findall(nodes.paragraph):
        # The results' table has links of its own, in raw HTML.
        if not any(isinstance(child, nodes.raw) for child in paragraph.children):
            for text in [child for child in paragraph.children if isinstance(child, nodes.Text)]:
                paragraph.replace(text, [linked(words) for words in _NUMBER.split(text) if words])


def setup(app: Sphinx) -> None:
    app.connect("doctree-resolved", _link_numbers)
