"""Builds the site: sphinx-build -W docs OUT."""

project = "cupact"
extensions = ["myst_parser"]
myst_heading_anchors = 3

# docs/spec is a link to the policy, whose first page is included as the front page.
exclude_patterns = ["spec/index.md"]

html_theme = "furo"
html_title = project
html_show_copyright = False
