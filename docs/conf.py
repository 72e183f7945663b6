"""Builds the manual as a site: `sphinx-build -W docs build/site`, with the extra `docs` installed."""

project = html_title = "longcop"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_show_copyright = "furo", False
# Sphinx tries to link each word of a type such as "array of shape (n,)", and several fields are named `shape`.
suppress_warnings = ["ref.python"]
# A named tuple's fields would otherwise be indexed twice: as members, and from its Attributes section.
napoleon_use_ivar = True
default_role = "code"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_member_order, autodoc_typehints = "bysource", "none"
