"""What the manual says of the code's layout, beyond the contracts that import-linter checks."""

import graphlib
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parents[1]


def folders_with(pattern, top):
    files = (ROOT / top).rglob(pattern)
    return {path.parent.relative_to(ROOT / top).as_posix() for path in files}


def test_the_folders_of_the_tests_mirror_the_package():
    packages = folders_with("__init__.py", "playground")
    tested = folders_with("test_*.py", "tests")
    assert tested - packages == {"fuzz"}
    assert {name.split("/")[0] for name in packages} <= {name.split("/")[0] for name in tested}


def test_no_module_imports_one_that_leads_back_to_it():
    """import-linter compares siblings, so it misses a circle through a package's `__init__.py`."""
    graph = grimp.build_graph("playground", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert imports["playground.decoding.session"]
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        pytest.fail("A circle of imports: " + " <- ".join(error.args[1]))
