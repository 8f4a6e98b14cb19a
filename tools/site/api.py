"""The pages of the API reference, which tell Sphinx what to take from the docstrings and the headers."""

import ast
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

# The names that `stencilc` itself exports get a section for each folder that they come from.
PYTHON_SECTIONS = {
    "_runtime": "Compiling and running",
    "_language": "Building programs",
    "_memory": "Arrays, tables and contexts",
    "_operators": "Operators",
    "_errors": "Errors",
}
PYTHON_MODULES = ["ndimage", "arrays", "torch", "jax"]
PYTHON_FIRST = ["compile", "Kernel", "BoundKernel", "RunResult", "Explanation", "Pullback"]
PYTHON_CONSTANTS = ["pi", "step"]
LANGUAGE_NOTE = "Each function means what it does in :doc:`the language </docs/reference/language>`.\n\n"
CPP_LAYERS = {"compiler": "Building programs", "runtime": "Compiling and running", "operators": "Operators"}
DOXYFILE = """
GENERATE_HTML = NO
GENERATE_LATEX = NO
GENERATE_XML = YES
XML_PROGRAMLISTING = NO
EXTRACT_ALL = YES
TYPEDEF_HIDES_STRUCT = YES
AUTOLINK_SUPPORT = NO
EXCLUDE_SYMBOLS = stencilc::ir stencilc::operators *::State
QUIET = YES
WARN_AS_ERROR = YES
"""


def title(text: str, rule: str = "=") -> str:
    return f"{text}\n{rule * len(text)}\n\n"


def python_entry(name: str) -> str:
    if name in PYTHON_CONSTANTS:
        return f".. data:: {name}\n\n"
    if name[0].isupper():
        # Users get these from other calls, so their constructors' arguments are left out.
        return f".. autoclass:: {name}{'()' if name in PYTHON_FIRST else ''}\n\n"
    return f".. autofunction:: {name}\n\n"


def python_pages(root: Path) -> Iterator[tuple[str, str]]:
    package = ast.parse((root / "python" / "stencilc" / "__init__.py").read_text())
    imports = [node for node in package.body if isinstance(node, ast.ImportFrom) and node.module]
    text = ":tocdepth: 3\n\n" + title("Python: stencilc") + ".. module:: stencilc\n\n"
    for folder, section in PYTHON_SECTIONS.items():
        text += title(section, "-") + (LANGUAGE_NOTE if folder == "_language" else "")
        own = [node for node in imports if str(node.module).startswith(folder)]
        names = sorted(alias.name for node in own for alias in node.names if not alias.asname)
        first = PYTHON_FIRST if folder == "_runtime" else []
        text += "".join(python_entry(name) for name in dict.fromkeys(first + names))
    yield "python", text
    for module in PYTHON_MODULES:
        yield module, title(f"Python: stencilc.{module}") + f".. automodule:: stencilc.{module}\n"


def header_pages(root: Path, work: Path) -> Iterator[tuple[str, str]]:
    """Doxygen leaves its XML in `work`."""
    work.mkdir()
    folders = {layer: root / layer / "include" / "stencilc" for layer in CPP_LAYERS}
    inputs = " ".join(
        f'"{path}"' for path in [*folders.values(), root / "library/include/stencilc/stencilc.h"]
    )
    subprocess.run(["doxygen", "-"], input=f"{DOXYFILE}INPUT = {inputs}\n", text=True, cwd=work, check=True)
    # Breathe would show private members too.
    for xml in work.glob("xml/*.xml"):
        xml.write_text(re.sub(r'(?s)<sectiondef kind="private.*?</sectiondef>', "", xml.read_text()))

    for layer, folder in folders.items():
        text = ":tocdepth: 2\n\n" + title(f"C++: {CPP_LAYERS[layer].lower()}")
        for header in sorted(folder.glob("*.hpp")):
            if "namespace" in header.read_text():
                text += title(f"stencilc/{header.name}", "-") + f".. doxygenfile:: {header.name}\n\n"
        yield f"cpp-{layer}", text
    yield "c", title("C: stencilc.h") + ".. doxygenfile:: stencilc.h\n"
