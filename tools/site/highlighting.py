"""Highlighting for the stencil language."""

from typing import Any, ClassVar

from pygments.lexer import RegexLexer, bygroups, inherit, using, words
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String, Text

KEYWORDS = """
    field temp param const state let var next ghost boundary over parity reduce integrate by rate forward
    backward each for in reverse if else while break and or not along within faces like layout strides
"""


class StencilLexer(RegexLexer):  # type: ignore[misc]
    name = "stencil"
    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"#.*", Comment),
            (words(KEYWORDS.split(), suffix=r"\b"), Keyword),
            (r"(b?f16|f32|f64|c64|c128|[iu](8|16|32|64)|bool|\dD)\b", Keyword.Type),
            (r"(step|pi|inf|nan|true|false)\b", Name.Builtin),
            (r"\d+(\.\d+)?(e[-+]?\d+)?j?", Number),
            (r"\w+", Name),
            (r"[-+*/%^<>=!]+", Operator),
            (r"\s+|.", Text),
        ]
    }


class PythonWithStencilsLexer(PythonLexer):  # type: ignore[misc]
    """Also highlights the programs in triple quotes, which it knows by their first declaration."""

    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r'(\s*""")(\s*(?:field|param) [^"]*)(""")', bygroups(String, using(StencilLexer), String)),
            inherit,
        ]
    }
