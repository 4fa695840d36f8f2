"""Gives the site {c-api} and {python-api}. Each takes a path, and reports each gap in its docs.

Hawkmoth 0.22 cannot replace the first: it gives a trailing comment to the next enumerator, and
leaves out names with no comment. AutoAPI 3.9 cannot replace the second: it shows no arguments
for a class that has only `__new__`, which is how the module's classes are made.
"""

from collections.abc import Callable
from pathlib import Path

import api_header
import api_package
from api_entry import Interface
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

_LOG = logging.getLogger(__name__)


def _directive(read: Callable[[Path], Interface]) -> type[SphinxDirective]:
    class Reference(SphinxDirective):
        required_arguments = 1

        def run(self) -> list[nodes.Node]:
            self.env.note_reread()
            path = Path(self.env.relfn2path(self.arguments[0])[1])
            interface = read(path)
            for gap in interface.gaps():
                _LOG.error("%s: %s", path, gap)
            return self.parse_text_to_nodes(interface.markdown(), allow_section_headings=True)

    return Reference


def setup(app: Sphinx) -> None:
    app.add_directive("c-api", _directive(api_header.read))
    app.add_directive("python-api", _directive(api_package.read))
