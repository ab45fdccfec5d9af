"""Each part imports only from those below it."""

import ast
import subprocess
import sys
from collections import Counter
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


SUBFOLDERS_TOP_DOWN = {
    "data": ["catalogue", "reading", "io"],
    "experiment": ["tune", "run", "config", "external"],
}


@pytest.mark.parametrize("part", SUBFOLDERS_TOP_DOWN)
def test_imports_point_down_between_subfolders(part):
    order = SUBFOLDERS_TOP_DOWN[part]
    for place, folder in enumerate(order):
        for path in (PACKAGE / part / folder).rglob("*.py"):
            assert not [
                name for name in imports_of(path) if name[1:2] == [part] and name[2] in order[:place]
            ], path


def test_the_runtime_knows_no_kernel_and_a_family_of_models_no_other():
    families = [
        path
        for path in (PACKAGE / "models").glob("*/__init__.py")
        if path.parent.name not in ("serving", "updates")
    ]
    for folder in PACKAGE / "kernels/runtime", *(path.parent for path in families):
        for path in folder.rglob("*.py"):
            inside = {name[2] for name in imports_of(path) if name[1:2] == [folder.parent.name]} - {
                folder.name
            }
            if (folder.name, path.stem) == ("lists", "signals"):
                inside -= {"factors"}  # A rating model is one of the signals.
            assert (
                not inside
                if folder.name == "runtime"
                else not inside & {path.parent.name for path in families}
            )


def test_one_name_means_one_class():
    modules = (ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


def test_every_module_has_a_place():
    found = {path.stem for path in PACKAGE.iterdir() if not path.name.startswith("__")}
    assert found - {"py", "configs"} == {*TOP_DOWN, *SHARED}


def imported_by(*command):
    arguments = [sys.executable, "-X", "importtime", "-m", "plsa_cli", *map(str, command)]
    notes = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip() for line in notes.splitlines()}


def test_evaluating_one_model_on_many_users_needs_no_special_functions(tmp_path):
    rows = [f"{user},{item},{1 + user * item % 5}\n" for user in range(400) for item in range(20)]
    (tmp_path / "ratings.csv").write_text("user,item,rating\n" + "".join(rows))
    command = "evaluate", "--dataset", tmp_path / "ratings.csv", "--model", "baseline"
    assert "scipy.special" not in imported_by(*command, "--out", tmp_path / "one")
    assert "scipy.special" in imported_by(*command, "--model", "pop", "--out", tmp_path / "two")


@pytest.mark.parametrize("command", [[], ["evaluate"]])
def test_help_imports_no_numerical_library(command):
    imported = imported_by(*command, "--help")
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "numba", "scipy", "duckdb", "matplotlib", "pydantic"}
