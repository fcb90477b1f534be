"""The source's imports run one way."""

import ast
import tomllib
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "stimuli": set(),
    "models": set(),
    "inference": {"models"},
    "analysis": {"stimuli", "models", "inference"},
    "cli": {"stimuli", "models", "inference", "analysis"},
}


def imports(root):
    """What each module imports, at its top, inside a function, or only for its types."""
    paths = [path for folder in MAY_IMPORT for path in (root / folder).rglob("*.py*")]
    paths = [path for path in paths if path.suffix in (".py", ".pyi")]
    names = [".".join(("bayespitch", *p.relative_to(root).with_suffix("").parts)) for p in paths]
    graph = {name.removesuffix(".__init__"): set() for name in names}
    for name, path in zip(names, paths, strict=True):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            wanted = {alias.name for alias in node.names} if isinstance(node, ast.Import) else set()
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                inner = [f"{base}.{alias.name}" for alias in node.names]
                wanted = {module if module in graph else base for module in inner}
            graph[name.removesuffix(".__init__")] |= wanted & graph.keys()
    return graph


def test_there_is_no_circle():
    assert len(list(TopologicalSorter(imports(ROOT)).static_order())) > 100


def test_a_circle_through_a_function_is_seen(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/a.py").write_text("from . import b")
    (tmp_path / "models/b.py").write_text("def f():\n    from .a import g")
    with pytest.raises(CycleError):
        TopologicalSorter(imports(tmp_path)).prepare()


def test_a_folder_imports_only_those_below_it():
    for module, used in imports(ROOT).items():
        folder = module.split(".")[1]
        assert {name.split(".")[1] for name in used} <= {folder, *MAY_IMPORT[folder]}, module


def test_every_folder_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {p.parent.relative_to(ROOT) for f in MAY_IMPORT for p in (ROOT / f).rglob("*.py")}
    assert {".".join(("bayespitch", *folder.parts)) for folder in folders} <= set(listed)
