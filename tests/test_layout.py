import ast
import graphlib

import pytest

from tests.support.harness import REPOSITORY


@pytest.mark.slow
def test_no_imports_form_a_circle():
    """Those inside functions and for type checking count too."""
    files = {
        ".".join(path.relative_to(REPOSITORY).with_suffix("").parts): path
        for path in REPOSITORY.glob("pytest_isplay/**/*.py")
    }
    imports = {}
    for module, path in files.items():
        statements = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
        names = {
            name for node in statements for each in node.names for name in (node.module, f"{node.module}.{each.name}")
        }
        imports[module] = names & files.keys()
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(files)
