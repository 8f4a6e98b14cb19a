"""Sphinx's settings for the site. `make docs` builds it from the folder that gather.py fills."""

import gc
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from sphinx.application import Sphinx
from sphinx.highlighting import lexers

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path[:0] = [str(HERE), str(ROOT / "python")]

from highlighting import PythonWithStencilsLexer, StencilLexer  # noqa: E402

# Sphinx keeps nearly all that it allocates, so looking for garbage only slows it down.
gc.disable()

project = html_title = "stencilc"
extensions = ["myst_parser", "sphinx.ext.autodoc", "breathe"]
lexers.update(stencil=StencilLexer(), python=PythonWithStencilsLexer())
highlight_language = "text"
myst_heading_anchors = 4
smartquotes = False

# The compiled module's type stub stands in for it, so that the docstrings can be read without a build.
# Importing the package makes a few expressions, such as `pi`, so those calls must return something.
stub = (ROOT / "python/stencilc/_core.pyi").read_text().replace("-> Expr: ...", "-> Expr: return Expr()")
core = sys.modules["stencilc._core"] = ModuleType("stencilc._core")
exec("from __future__ import annotations\n" + stub, vars(core))
autodoc_mock_imports = ["torch", "jax"]
autodoc_default_options = {"members": True, "undoc-members": True, "special-members": "__call__"}
autodoc_member_order = "bysource"
default_role = "code"
python_use_unqualified_type_names = True
maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

breathe_projects = {"stencilc": str(ROOT / "build-docs" / "doxygen" / "xml")}
breathe_default_project = "stencilc"
breathe_domain_by_extension = {"h": "c"}
breathe_show_include = False
# Each header opens the namespace again.
suppress_warnings = ["duplicate_declaration.cpp"]

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_domain_indices = False
html_search_scorer = str(HERE / "scorer.js")


def drop_stock_docstring(app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]) -> None:
    """Python's own docstrings for a named tuple's fields and for `__call__` say nothing."""
    if lines and lines[0].startswith(("Alias for field number", "Call self as a function")):
        lines.clear()


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", drop_stock_docstring)
