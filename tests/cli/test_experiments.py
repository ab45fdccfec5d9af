import json
from pathlib import Path

import pandas as pd
import pytest
import yaml

from plsa_cli.models.registry import MODELS
from tests.samples import SMALL

DEMO = f"configs/demo.yaml --dataset {SMALL} --repeats 3"


def pairs_in(path):
    return set(pd.read_csv(path, dtype=str)[["user", "item"]].itertuples(index=False))


def test_evaluate_writes_its_tables_with_what_made_them(run):
    printed = run(f"evaluate {DEMO} --seed 4 --json")
    assert [result["name"] for result in printed["results"]] == ["Proposed", "Hofmann", "Pop"]
    assert printed == json.loads(Path("results/demo/results.json").read_text())
    assert printed["data"]["seeds"] == [4, 5, 6]
    first = printed["results"][0]
    assert first["rmse"] == pytest.approx(sum(first["rmse_splits"]) / 3)
    assert first["rmse_interval"][0] < first["rmse"] < first["rmse_interval"][1]
    assert pd.read_csv("results/demo/table.csv").rmse[0] == pytest.approx(first["rmse"])
    markdown = Path("results/demo/table.md").read_text()
    for fact in f"{first['rmse']:.4f}", printed["data"]["checksum"], "(simulated)", "seeds 4 to 6", "numba":
        assert fact in markdown
    assert run("evaluate results/demo/rerun.yaml --out again --json")["results"][0]["rmse"] == first["rmse"]


def test_a_seed_gives_one_table_on_one_thread_or_two(run):
    one, two, other = (
        run(f"evaluate {DEMO} {flags}").stdout
        for flags in ("--jobs 1 --out a", "--jobs 2 --out b", "--seed 9")
    )
    assert one == two != other
    assert Path("a/table.csv").read_bytes() == Path("b/table.csv").read_bytes()


def test_split_files_hold_the_split_that_evaluate_scores(run):
    assert len(run(f"split --dataset {SMALL} --repeats 2 --out splits --json")["folders"]) == 2
    train, validation, test = (
        pd.read_csv(f"splits/repeat-02/{name}.csv") for name in ("train", "validation", "test")
    )
    assert len(pd.concat([train, validation, test]).drop_duplicates(["user", "item"])) == 3000
    known = pd.concat([train, validation])
    errors = test.item.map(known.groupby("item").rating.mean()).fillna(known.rating.mean()) - test.rating

    scored = run("evaluate splits/split.yaml --model pop --json")["results"][0]
    assert scored["rmse_splits"][1] == pytest.approx((errors**2).mean() ** 0.5, abs=1e-6)
    assert scored["mae_splits"][1] == pytest.approx(errors.abs().mean(), abs=1e-6)


def test_evaluate_scores_what_train_saves(run):
    run(f"split --dataset {SMALL} --out s")
    run("train --dataset s/repeat-01/train.csv --model prior-plsa --out m.plsa")
    saved = run("evaluate --trained m.plsa --test s/repeat-01/test.csv --json")
    fitted = run(
        "evaluate --dataset s/repeat-01/train.csv --test s/repeat-01/test.csv --model prior-plsa --json"
    )
    assert saved["results"][0]["rmse"] == fitted["results"][0]["rmse"]


def test_no_pair_is_on_both_sides_of_given_files(run):
    Path("train.csv").write_text("user,item,rating\na,x,1\nb,x,5\nb,y,3\n")
    Path("test.csv").write_text("user,item,rating\nb,x,5\nc,y,4\n")
    assert run("evaluate --dataset train.csv --test test.csv --model pop --json")["results"][0]["mae"] == 2.5
    run("train --dataset train.csv --model pop")
    assert run("evaluate --trained model.plsa --test test.csv --json")["results"][0]["mae"] == 1


def test_a_tuned_config_runs_unchanged_and_keeps_scored_ratings_out_of_every_test_set(run):
    tuned = run(f"tune {DEMO} --out tuned --json")["results"][0]
    assert tuned["validation_rmse"] < tuned["validation_rmse_before"]
    assert [*dict.fromkeys(step["stage"] for step in tuned["tried"])] == [
        "start",
        "line",
        "grid",
        "zoom",
        "plane",
        "final",
    ]
    assert {path.name for path in Path("tuned").glob("*.png")} == {
        "figure-1-proposed.png",
        "figure-2-proposed.png",
    }
    Path("tuned").rename("moved")
    assert run("train moved/tuned.yaml --json")["settings"] == tuned["settings"]
    assert run("evaluate moved/tuned.yaml --json")["results"][0]["settings"] == tuned["settings"]

    run(f"split {DEMO} --out untuned")
    scored = pairs_in(Path("moved", yaml.safe_load(Path("moved/tuned.yaml").read_text())["tuned_on"]))
    assert scored == pairs_in("untuned/repeat-01/validation.csv")
    for protocol in "leave-one-out", "random", "k-fold", "last-n":
        for folder in run(f"split moved/tuned.yaml --seed 7 --protocol {protocol} --out {protocol} --json")[
            "folders"
        ]:
            assert not scored & pairs_in(f"{folder}/test.csv")


def test_test_ratings_cannot_sway_the_tuner(run):
    run(f"split --dataset {SMALL} --out s")
    test = pd.read_csv("s/repeat-01/test.csv")
    test.assign(rating=6 - test.rating).to_csv("flipped.csv", index=False)
    command = "tune --dataset s/repeat-01/train.csv --model baseline --json --test"
    assert run(f"{command} flipped.csv")["results"] == run(f"{command} s/repeat-01/test.csv")["results"]


def test_a_split_never_takes_the_place_of_its_input(run):
    run(f"split --dataset {SMALL} --out s")
    before = Path("s/repeat-01/train.csv").read_bytes()
    assert "is an input" in run("split --dataset s/repeat-01/train.csv --out s", code=2).stderr
    assert Path("s/repeat-01/train.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("evaluate --model pop --dataset", "table.csv"),
        ("evaluate", "rerun.yaml"),
        ("tune", "tuned.yaml"),
        ("split", "split.yaml"),
    ],
)
def test_results_never_take_the_place_of_an_input(run, command, file):
    Path(file).write_text(f"dataset: {SMALL}")
    assert "is an input" in run(f"{command} {file} --out .", code=2).stderr
    assert Path(file).read_text() == f"dataset: {SMALL}"


def test_only_our_own_stale_page_is_removed(run):
    command = f"evaluate --dataset {SMALL} --model pop --out ."
    run(command)
    run(f"{command} --no-page")
    assert not Path("report.html").exists()
    Path("report.html").write_text("mine")
    run(f"{command} --no-page")
    assert Path("report.html").read_text() == "mine"


def test_two_splits_are_not_mixed_in_one_folder(run):
    run(f"split --dataset {SMALL} --repeats 2 --out s")
    assert (
        "repeat-02 is from another split" in run(f"split --dataset {SMALL} --seed 7 --out s", code=2).stderr
    )


def test_flags_override_the_config(run):
    printed = run(f"evaluate {DEMO} --set states=3 --set Hofmann.states=2 --set split.repeats=1 --json")
    assert [result["settings"].get("states") for result in printed["results"]] == [3, 2, None]
    assert printed["data"]["seeds"] == [0]


def test_published_figures_do_not_follow_a_config_to_other_ratings(run):
    printed = run(f"evaluate movielens --dataset {SMALL} --model Pop --repeats 1 --json")
    assert printed["results"][0]["published"] == {}
    assert "Table 2" not in printed["title"]


BOMB = "a: &a [x,x,x,x,x,x,x,x,x]\n" + "".join(
    f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("datset: simulated", "unknown key 'datset'. Did you mean 'dataset'?"),
        ("dataset: simulated\nsplit: {repeat: 2}", "unknown key 'split.repeat'. Did you mean 'repeats'?"),
        (
            "dataset: simulated\nmodels: {A: {model: plsa, stats: 2}}",
            "models.A: unknown key 'stats'. Did you mean 'states'?",
        ),
        (
            "dataset: simulated\nmodels: {A: {model: prior-plsa, gamma: 0.5}}",
            "gamma: should be greater than or equal to 1",
        ),
        ("dataset: simulated\nmodels: {plsa: {states: 0}}", "states: should be greater than or equal to 1"),
        ("dataset: simulated\nmodels: {plsa: {states: 1000000000}}", "less than or equal to 1024"),
        ("dataset: simulated\nmodels: {plsa: {states: yes}}", "states does not take true or false"),
        ("dataset: simulated\nmodels: {plsa: {q: .nan}}", "finite"),
        ("dataset: simulated\nmodels: [popp]", "Did you mean 'pop'?"),
        ("dataset: simulated\nmodels: 3", "models should be"),
        ("dataset: simulated\nmodels: [pop]\npublished: {Pop: {rmse: 1}}", "no model is labelled 'Pop'"),
        ("dataset: simulated\ndataset: other", "line 2: 'dataset' appears twice"),
        ("dataset: [simulated", "line 1: not valid YAML"),
        ("dataset: absent.csv", "absent.csv"),
        ("dataset: simulated\ntuned_on: lost.csv", "lost.csv"),
        ("models: [pop]", "Give --dataset"),
        ("user,item,rating", "is not a config"),
        ("a: &a [*a]", "an alias holds itself"),
        ("a: !!python/object/apply:print [1]", "not valid YAML"),
        (BOMB, "more than 20,000 values"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_mistake_in_a_config_is_named(run, config, cause):
    Path("c.yaml").write_text(config)
    assert cause in run("evaluate c.yaml", code=2).stderr


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate absent.yaml", "absent.yaml: no such config file"),
        ("train --dataset simulated --model prior-plsa --set gama=2", "Did you mean 'gamma'?"),
        ("train --dataset simulated --set states", "KEY=VALUE"),
        ("evaluate --dataset simulated --set repeats=2", "split.repeats"),
        ("evaluate --dataset simulated --protocol loo", "leave-one-out"),
        ("evaluate --dataset simulated --scale 5,1", "lowest rating"),
        ("split --dataset simulated --protocol date --set split.cutoff=99 --out s", "read as 1970-01-01"),
        ("evaluate --trained m.plsa", "--trained needs --test"),
        ("download --dataset movielenz", "movielens"),
    ],
)
def test_a_mistake_in_a_command_is_named(run, command, cause):
    assert cause in run(command, code=2).stderr


def test_nothing_after_a_cutoff_affects_training(run):
    ratings = pd.read_csv(run(f"split --dataset {SMALL} --out s --json")["folders"][0] + "/train.csv")
    early, late = ratings[ratings.time < 1e9], ratings[ratings.time >= 1e9]
    pd.concat([early, late]).to_csv("plain.csv", index=False)
    pd.concat([late.assign(rating=6), early.head(99).assign(rating=6, time=1.1e9), early]).to_csv(
        "other.csv", index=False
    )
    for name in "plain", "other":
        run(f"split --dataset {name}.csv --protocol date --set split.cutoff=2001-09-09T01:46:40 --out {name}")
    for part in "train", "validation":
        assert (
            Path(f"plain/repeat-01/{part}.csv").read_text() == Path(f"other/repeat-01/{part}.csv").read_text()
        )
    assert pairs_in("other/repeat-01/test.csv") == pairs_in("plain/repeat-01/test.csv")


@pytest.mark.parametrize("model", MODELS)
def test_every_model_can_be_tuned(run, model):
    tiny = "simulated:users=30,items=20,ratings=250"
    tuned = run(
        f"tune --dataset {tiny} --model {model} --set tune.method=optuna --set tune.trials=3 --out t --json"
    )
    result = tuned["results"][0]
    if "validation_rmse" in result:
        assert result["validation_rmse"] <= result["validation_rmse_before"]
    else:
        assert result["validation_ndcg"] >= result["validation_ndcg_before"]
    assert run("train t/tuned.yaml --json")["settings"] == tuned["results"][0]["settings"]


def test_the_tuner_passes_over_settings_that_diverge(run):
    search = "'tune.search={factors: {learning_rate: [0.01, 0.05, 9]}}'"
    tried = run(f"tune --dataset {SMALL} --model factors --set {search} --json")["results"][0]["tried"]
    assert {step["settings"]["learning_rate"] for step in tried if step["rmse"] is None} >= {9}


def test_the_netflix_config_scores_the_probe(run):
    Path("combined_data_1.txt").write_text(
        "".join(
            f"{movie}:\n"
            + "".join(f"{user},{1 + user * movie % 5},2005-09-{user:02}\n" for user in range(1, 20))
            for movie in range(1, 9)
        )
    )
    Path("probe.txt").write_text("1:\n3\n4\n5:\n7\n")
    printed = run("evaluate netflix --dataset combined_data_1.txt --set probe=probe.txt --json")
    assert (printed["data"]["test_ratings"], printed["results"][-1]["name"]) == (3, "bayes-factors")


@pytest.mark.parametrize("command", ["train", "evaluate", "tune"])
def test_a_time_model_on_ratings_without_times_says_so(run, command):
    assert (
        "has no times"
        in run(f"{command} --dataset {SMALL} --columns time=none --model time-factors", code=2).stderr
    )


def test_the_default_comparison_names_the_model_that_train_fits(run):
    assert "--model auto" in run(f"evaluate --dataset {SMALL} --no-page").stderr
    assert "--model auto" not in run(f"evaluate --dataset {SMALL} --model pop").stderr


def test_a_label_in_the_wrong_case_is_offered_as_it_is_spelt(run):
    Path("study.yaml").write_text("models: {SVD: biased-factors, POP: pop}")
    assert (
        "Did you mean 'SVD'?" in run(f"evaluate study.yaml --dataset {SMALL} --set svd.factors=2", 2).stderr
    )


def test_a_preset_says_which_of_a_config_s_settings_it_leaves(run):
    Path("study.yaml").write_text("models: {prior-plsa: {states: 3, nu: 2, gamma: 1.25}}")
    command = f"train study.yaml --dataset {SMALL} --out model.plsa --set preset=paper"
    assert "keeps the config's states, nu:" in run(command).stderr
    assert "keeps" not in run(f"{command} --set states=3 --set prior-plsa.nu=1").stderr
