"""How Sphinx builds the manual. It fetches nothing, and neither do its pages."""

from bearingdx import __version__

project, release = "bearingdx", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3

default_role = "py:obj"
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path, html_css_files = ["style"], ["manual.css"]
html_title = f"bearingdx {release}"
html_show_copyright = html_show_sourcelink = html_copy_source = False
