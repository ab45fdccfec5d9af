"""The examples in the README and the docs run. A page's blocks run in order, in one empty folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.samples import SMALL

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Set-up, and the long runs that have make targets of their own.
NOT_RUN = re.compile(r"^(make|git|source|pip|dask) .*$", re.MULTILINE)


def run_page(page, folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in re.findall(
        r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    ):
        if named := re.match(r"# (\w+\.(py|yaml))\n", code):
            (folder / named[1]).write_text(code, encoding="utf-8")
        elif language in ("sh", "python"):
            command = (
                ["bash", "-ec", NOT_RUN.sub("", code)] if language == "sh" else [sys.executable, "-c", code]
            )
            ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
            assert ran.returncode == 0, f"{code}\n{ran.stderr}"


def test_the_readme_examples_run(tmp_path, real_data):
    real_data("ml-100k")
    run_page(PAGES[0], tmp_path)
    assert (tmp_path / "model.plsa").exists()


def test_the_way_from_a_log_to_a_handler_runs(tmp_path):
    run_page(ROOT / "docs/serving.md", tmp_path)
    assert (tmp_path / "shop.plsa").exists()


@pytest.mark.release
@pytest.mark.parametrize("page", PAGES[1:], ids=lambda page: page.name)
def test_the_examples_in_the_docs_run(page, tmp_path, real_data):
    real_data("ml-100k")
    run_page(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_make_targets_exist(page):
    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for target in re.findall(r"(?:^|`)make ([a-z-]+)", text, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text(), target


@pytest.mark.parametrize("name", ["shrunk-mean", "together"])
def test_a_new_model_takes_one_file_and_one_line(name, tmp_path):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    line, module = re.search(rf'`("{name}": "(\w+):\w+")`', page).groups()
    package = shutil.copytree(ROOT / "plsa_cli", tmp_path / "plsa_cli")
    (package / f"models/{module}.py").write_text(
        re.search(rf"# {module}.py\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8"
    )
    registry = package / "models/registry.py"
    registry.write_text(registry.read_text().replace("MODELS = {", f"MODELS = {{{line},"))
    (tmp_path / "new.csv").write_text("item,rating\n1,5\n2,4\n")
    for command in (
        f"evaluate --dataset {SMALL} --model {name} --out results",
        f"train --dataset {SMALL} --model {name}",
        "recommend model.plsa --ratings new.csv",
    ):
        printed = subprocess.check_output(
            [sys.executable, "-m", "plsa_cli", *command.split()], cwd=tmp_path, text=True
        )
        assert name in printed or printed.count("newcomer") == 10
