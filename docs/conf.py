"""Builds the site: sphinx-build -W docs OUT."""

import sys
from pathlib import Path

_DOCS = Path(__file__).resolve().parent
_RUNNER = _DOCS.parent / "conformance/runner"
sys.path[:0] = [str(_DOCS / "tools"), str(_RUNNER)]

project = "cupact"
extensions = ["myst_parser", "api_extension", "results_extension", "rule_links"]
myst_heading_anchors = 3

# docs/spec is a link to the policy, whose first page is included as the front page.
exclude_patterns = ["spec/index.md"]

html_theme = "furo"
html_title = project
html_show_copyright = False
html_static_path = ["_static", str(_RUNNER / "cupact_conform/pages/marks.css")]
html_css_files = ["marks.css", "site.css"]
add_module_names = False
maximum_signature_line_length = 80
toc_object_entries_show_parents = "hide"
