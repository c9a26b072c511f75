"""The rules of docs/contributing.md that import-linter's contracts do not state."""

import ast
import re
from graphlib import TopologicalSorter

from tests.support import METRICS, ROOT

PACKAGE = ROOT / "daskmetrics"
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported(path):
    """Also inside functions, and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: FILES.keys() & set(imported(path)) for name, path in FILES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)


def test_no_folder_is_a_heap():
    sizes = {path.parent: len(list(path.parent.glob("*.py"))) for path in FILES.values()}
    assert {folder.name: size for folder, size in sizes.items() if size > 22} == {}


def test_general_code_tests_no_metrics_name_or_family():
    folders = (PACKAGE / name for name in ("_evaluate", "_job", "report", "cli"))
    trees = (ast.parse(path.read_text("utf-8")) for f in folders for path in f.rglob("*.py"))
    tests = [ast.unparse(n) for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Compare)]
    special = re.compile(rf"\.family\b|'({'|'.join(METRICS)}|silhouette)'")
    assert len(tests) > 100
    assert [test for test in tests if special.search(test) and "columns" not in test] == []
