"""No command loses a file, or leaves a stale one to pass for new."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.samples import SMALL, simulated


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("evaluate", "table.tex"),
        ("evaluate", "report.html"),
        ("evaluate", "results.json"),
        ("tune", "tuned.yaml"),
        ("split", "repeat-01/train.csv"),
    ],
)
@pytest.mark.parametrize("edited", [False, True])
def test_a_file_that_plsa_did_not_write_is_kept(run, command, file, edited):
    command = f"{command} --dataset {SMALL} --out paper" + " --model pop" * (command != "split")
    if edited:
        run(command)
        run(command)
    Path("paper", file).parent.mkdir(parents=True, exist_ok=True)
    with Path("paper", file).open("a") as own:
        own.write("% mine")
    assert "did not write" in run(command, code=2).stderr
    assert Path("paper", file).read_text().endswith("% mine")


def test_results_without_their_marks_are_known_by_their_content(run):
    command = f"evaluate --dataset {SMALL} --model pop --out paper"
    run(command)
    shutil.rmtree("paper/.plsa")
    run(f"{command} --seed 1")
    shutil.rmtree("paper/.plsa")
    Path("paper/table.tex").write_text("mine")
    run(command, code=2)


def test_two_files_of_one_name_get_a_folder_each(run):
    for folder in "a", "b":
        Path(folder).mkdir()
        simulated(seed=ord(folder)).to_frame().to_csv(f"{folder}/ratings.csv")
    for dataset in "a/ratings.csv", "b/ratings.csv", "./a/../a/ratings.csv":
        run(f"evaluate --dataset {dataset} --model pop")
    names = {
        path.parent.name: json.loads(path.read_text())["data"]["name"]
        for path in Path("results").glob("*/*.json")
    }
    assert names == {"ratings-evaluate": "a/../a/ratings.csv", "ratings-evaluate-2": "b/ratings.csv"}


def test_the_papers_folder_is_kept_for_the_papers_table(run):
    run(f"evaluate movielens --dataset {SMALL} --model Pop --repeats 1")
    assert [path.name for path in Path("results").iterdir()] == ["movielens-changed"]


@pytest.mark.parametrize(
    ("command", "config"), [("tune --model baseline", "tuned.yaml"), ("split", "split.yaml")]
)
def test_a_new_config_does_not_keep_the_old_ones_tables(run, command, config):
    command = f"{command} --dataset {SMALL} --out t"
    run(command)
    run(f"evaluate t/{config} --model baseline")
    run(command)
    assert Path("t/table.md").exists()
    assert "Removed the results" in run(f"{command} --seed 1").stderr
    assert not [*Path("t").glob("table.*"), *Path("t").glob("report.*"), *Path("t").glob("results.*")]


def test_another_models_tuning_figures_go(run):
    for model in "baseline", "pop":
        run(f"tune --dataset {SMALL} --model {model} --out t")
    assert not list(Path("t").glob("*.png"))


@pytest.mark.parametrize(
    ("command", "file"),
    [
        (f"train --dataset {SMALL} --model pop", "model.plsa"),
        ("recommend model.plsa --out lists.csv", "lists.csv"),
        (f"split --dataset {SMALL} --out s", "s/repeat-01/test.csv"),
    ],
)
def test_a_private_file_stays_private(run, command, file):
    run(f"train --dataset {SMALL} --model pop")
    run(command)
    Path(file).chmod(0o600)
    run(command)
    assert Path(file).stat().st_mode & 0o777 == 0o600


def test_a_config_names_a_file_on_another_drive_in_full(run, monkeypatch):
    def relpath(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    simulated().to_frame().to_csv("ratings.csv")
    monkeypatch.setattr(os.path, "relpath", relpath)
    run("split --dataset ratings.csv --out s")
    assert str(Path("ratings.csv").resolve()) in Path("s/split.yaml").read_text()
