"""The package's imports run one way. Those inside functions and those for type checkers count too."""

import ast
import graphlib
import importlib.util

import pytest

# Each may import only those before it.
LAYERS = [
    *("_commands", "_load", "_core", "_errors", "_types", "_checks", "_display"),
    *("_memory", "arrays", "_language", "_lazy", "_runtime", "_operators", "ndimage", "torch", "jax"),
    "__init__",
]


@pytest.fixture(scope="module")
def imports(root):
    """The modules of the package that each of them imports."""
    top = root / "python"
    files = {".".join(path.relative_to(top).with_suffix("").parts): path for path in top.rglob("*.py*")}
    files = {name: path for name, path in files.items() if path.suffix in (".py", ".pyi")}

    def imported(module):
        for node in ast.walk(ast.parse(files[module].read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                source = importlib.util.resolve_name(relative, module.rpartition(".")[0])
                for alias in node.names:
                    member = f"{source}.{alias.name}"
                    yield member if member in files or f"{member}.__init__" in files else source

    return {
        module: {own for name in imported(module) for own in (name, f"{name}.__init__") if own in files}
        for module in files
    }


def test_there_is_no_import_circle(imports):
    assert "stencilc._core" in imports["stencilc._runtime.kernel"]
    graphlib.TopologicalSorter(imports).prepare()


def test_no_layer_imports_a_higher_one(imports):
    def layer(module):
        return LAYERS.index(module.split(".")[1])

    assert [(user, used) for user in imports for used in imports[user] if layer(used) > layer(user)] == []
