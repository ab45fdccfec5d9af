"""Each part imports only from those below it."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import plsa_cli

PACKAGE = Path(plsa_cli.__file__).parent
TOP_DOWN = ["cli", "api", "recommender", "reporting", "experiment", "models", "evaluation", "data", "kernels"]
SHARED = {"arrays", "cores", "errors", "files", "memory", "progress", "schema"}
FORBIDDEN = {
    "numba": lambda part: part != "kernels",
    "llvmlite": lambda part: part != "kernels",
    "click": lambda part: part != "cli",
    "numpy": lambda part: part == "cli",
    "duckdb": lambda part: part != "data",
    "matplotlib": lambda part: part != "reporting",
    "pickle": lambda part: True,
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("part", [*TOP_DOWN, *sorted(SHARED)])
def test_imports_point_down(part):
    paths = list((PACKAGE / part).rglob("*.py")) or [PACKAGE / f"{part}.py"]
    allowed = {*SHARED, "__version__", *(TOP_DOWN[TOP_DOWN.index(part) :] if part in TOP_DOWN else [])}
    for path in paths:
        for library, *inside in imports_of(path):
            assert library != "plsa_cli" or not inside or inside[0] in allowed, (
                f"{path.name} imports {inside}"
            )
            assert not FORBIDDEN.get(library, lambda _: False)(part), f"{path.name} imports {library}"


def test_every_module_has_a_place():
    found = {path.stem for path in PACKAGE.iterdir() if not path.name.startswith("__")}
    assert found - {"py", "configs"} == {*TOP_DOWN, *SHARED}


@pytest.mark.parametrize("command", [[], ["evaluate"]])
def test_help_imports_no_numerical_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "plsa_cli", *command, "--help"]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(arguments, capture_output=True, text=True).stderr.splitlines()
    }
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "numba", "scipy", "duckdb", "matplotlib", "pydantic"}
