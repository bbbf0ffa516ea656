import ast
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "kg": set(),
    "ingest": {"kg"},
    "retrieval": {"kg"},
    "grounding": {"retrieval", "kg"},
    "app": {"grounding", "retrieval", "ingest", "kg"},
}


def test_imports_run_one_way():
    for folder, allowed in MAY_IMPORT.items():
        for path in (ROOT / folder).rglob("*.py"):
            depth = len(path.relative_to(ROOT).parts)
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ImportFrom) and node.level == depth and node.module:
                    assert node.module.partition(".")[0] in allowed, f"{path}:{node.lineno}"


def test_every_package_reaches_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {
        path.parent.relative_to(ROOT) for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.py")
    }
    assert set(listed) == {".".join(("kbground", *folder.parts)) for folder in folders}
