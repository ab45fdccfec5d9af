"""A model in use: ids, known users, filters and nightly updates."""

import io
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import plsa_cli as plsa
from tests.samples import SMALL, planted_events

LOG = planted_events()


@pytest.fixture
def shop(run):
    LOG.to_csv("log.csv", index=False)
    Path("titles.csv").write_text("item,title\n" + "".join(f"{item},=Thing {item}\n" for item in range(100)))
    run("train --dataset log.csv --model ease --items titles.csv")
    return lambda command: pd.read_csv(io.StringIO(run(command).stdout))


@pytest.mark.parametrize(
    ("source", "kinds"),
    [
        (LOG, "ii"),
        (LOG.astype({"item": str}), "iO"),
        (LOG.astype({"user": str}).astype("category"), "Oi"),
        (pl.DataFrame({"user": LOG.user.to_numpy(), "item": LOG.item.astype(str).tolist()}), "iO"),
        (LOG.assign(item=LOG.item + 2**62), "ii"),
        (LOG.to_csv(index=False), "ii"),
        (LOG.assign(item=LOG.item.map("{:03}".format)).to_csv(index=False), "iO"),
    ],
    ids=range(7),
)
def test_ids_come_back_as_they_went_in(run, source, kinds):
    if isinstance(source, str):
        Path("ids.csv").write_text(source)
        source = "ids.csv"
    plsa.fit(source, "ials").save("ids.plsa")
    model = plsa.load("ids.plsa")
    for lists in model.recommend(), model.recommend(42), model.recommend(["42", 9999]):
        assert lists.user.dtype.kind + lists.item.dtype.kind == kinds
    others = model.similar().similar, model.item_vectors().index, model.top_items(42)[0]
    assert {ids.dtype.kind for ids in others} == {kinds[1]}


def test_a_merge_works_or_raises():
    items = pd.DataFrame({"item": range(100)})
    assert len(plsa.fit(LOG, "ease").recommend(42).merge(items, on="item")) == 10
    with pytest.raises(ValueError, match="merge"):
        plsa.fit(LOG.astype({"item": str}), "ease").recommend(42).merge(items, on="item")
    assert len(plsa.fit(SMALL, "pop").predict(LOG[:5]).merge(LOG, on=["user", "item"])) == 5


def test_a_known_user_keeps_their_history(run, shop):
    best = shop("recommend model.plsa --user 42").item[0]
    Path("more.csv").write_text(f"user,item\n42,{best}\n")
    listed = shop("recommend model.plsa --ratings more.csv --top 100").item
    assert sorted([*listed, best, *LOG.item[LOG.user == 42]]) == list(range(100))
    Path("basket.csv").write_text(f"item\n{best}\n")
    assert shop("recommend model.plsa --ratings basket.csv --user 42 --top 100").item.equals(listed)
    assert "update" in run("recommend model.plsa --ratings more.csv --user 7", code=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        "item\n{}\n{}\n",
        "{}\n{}\n",
        "Title;Product\nA;{}\n\nB;{}\n",
        "42,{}\n42,{}\n7,1\n",
        "item,quantity\n{},0\n{},1",
    ],
)
def test_a_file_of_items_in_any_form(shop, text):
    full = shop("recommend model.plsa --user 42").item.tolist()
    Path("items.csv").write_text(text.format(full[3], full[0]))
    assert shop("recommend model.plsa --user 42 --candidates items.csv").item.tolist() == [full[0], full[3]]
    assert shop("recommend model.plsa --user 42 --exclude items.csv --top 3").item.tolist() == [
        *full[1:3],
        full[4],
    ]


@pytest.mark.parametrize("text", ["", "item\n", "user,item\n"])
def test_an_empty_file_excludes_nothing(shop, text):
    Path("none.csv").write_text(text)
    assert shop("recommend model.plsa --exclude none.csv").equals(shop("recommend model.plsa"))


def test_similar_and_reasons_have_titles_that_stay_text(run, shop):
    similar = shop("similar model.plsa --item 3 --top 2")
    assert list(similar) == ["item", "rank", "similar", "score", "title"]
    assert similar.title[0] == f"'=Thing {similar.similar[0]}"
    assert shop("recommend model.plsa --user 42 --explain").because.str.contains("Thing").all()
    assert "no item 'x'" in run("similar model.plsa --item x", code=2).stderr


def test_update_takes_new_users_and_items_and_spares_its_inputs(run, shop):
    Path("today.csv").write_text("user,item\n900,3\n900,500\n1,500\n")
    facts = run("update model.plsa today.csv --out model.plsa --json")
    assert [facts[key] for key in ("new_ratings", "new_users", "new_items", "fit_due")] == [3, 1, 1, False]
    assert shop("recommend model.plsa --user 900").title.notna().all()
    assert "not a model file" in run("update model.plsa today.csv --out today.csv", code=2).stderr


def test_a_killed_update_leaves_the_old_file_whole(shop):
    Path("today.csv").write_text("user,item\n900,3\n")
    before = Path("model.plsa").read_bytes()
    dying = "import os; os.fsync = lambda _: os._exit(9); from plsa_cli.cli import plsa; plsa()"
    ran = subprocess.run(
        [sys.executable, "-c", dying, "update", "model.plsa", "today.csv", "--out", "model.plsa"]
    )
    assert (ran.returncode, Path("model.plsa").read_bytes()) == (9, before)


def test_a_server_can_load_a_file_while_it_is_replaced(shop):
    old = plsa.load("model.plsa")
    models = [old.update(pd.DataFrame({"user": [900], "item": [500]})), old] * 40
    writer, sizes = threading.Thread(target=lambda: [model.save("model.plsa") for model in models]), set()
    writer.start()
    while writer.is_alive():
        sizes.add(len(plsa.load("model.plsa").model.index.item_ids))
    assert sizes == {100, 101}


def test_a_notebook_shows_text_as_text():
    models = {"<b>x": "baseline"}
    for shown in plsa.evaluate(dataset=SMALL, models=models), plsa.tune(dataset=SMALL, models=models):
        assert "&lt;b&gt;x" in shown._repr_html_()
    assert "<table" in plsa.fit(SMALL, "prior-plsa")._repr_html_()


def test_a_repeated_filter_adds_up_or_is_refused(run, shop):
    full = shop("recommend model.plsa --user 42").item.tolist()
    listed = shop(f"recommend model.plsa --user 42 --top 3 --exclude {full[0]} --exclude {full[1]}").item
    assert listed.tolist() == full[2:5]
    assert "one file" in run("recommend model.plsa --exclude titles.csv --exclude log.csv", code=2).stderr


@pytest.mark.parametrize("flag", ["--ratings", "--exclude"])
def test_several_people_are_never_taken_for_one(run, shop, flag):
    Path("two.csv").write_text("Name,item\nZoe,1\nZoe,2\nMax,3\n")
    assert "If column 'Name' is the user" in run(f"recommend model.plsa {flag} two.csv", code=2).stderr
    Path("two.csv").write_text("Name,item\nA lamp,1\nA rug,2\n")
    assert len(shop(f"recommend model.plsa {flag} two.csv"))


def test_an_address_names_a_user(shop):
    Path("two.csv").write_text("Customer Email,SKU\nzoe@example.com,1\nmax@example.com,2\n")
    assert set(shop("recommend model.plsa --ratings two.csv").user) == {"zoe@example.com", "max@example.com"}


def test_ids_that_lost_their_zeros_stay_out_of_the_model(run):
    LOG.assign(item=LOG.item.map("{:04}".format)).to_csv("log.csv", index=False)
    run("train --dataset log.csv --model ease")
    Path("today.csv").write_text("user,item\n1,7\n")
    assert "'7' where the model has '0007'" in run("update model.plsa today.csv --out model.plsa", 2).stderr
    assert "Did you mean '0007'?" in run("similar model.plsa --item 7", 2).stderr


def test_ids_in_two_letter_cases_are_named(run):
    Path("log.csv").write_text("user,item\nAnn,1\nann,2\nBob,1\n")
    assert "'Ann' and 'ann' count as two users" in run("train --dataset log.csv --model ease").stderr
    assert "Did you mean 'Bob'?" in run("recommend model.plsa --user bob").stderr
    Path("today.csv").write_text("user,item\nBOB,2\n")
    assert "new user, beside 'Bob'" in run("update model.plsa today.csv --out model.plsa").stderr


@pytest.mark.parametrize("names", [["Wer", "Was", "Menge"], ["Wer, genau", "Was", "Menge"]])
@pytest.mark.parametrize("columns", ["user=1,item=Was,count=Menge", "user,item,count"])
def test_a_model_knows_the_column_names_that_it_was_given(run, names, columns):
    log = LOG[["user", "item"]].assign(count=1 + LOG.item % 3)
    today = pd.DataFrame({"user": [1, 9999], "item": [7, 8], "count": [5, 2]})
    log.set_axis(names, axis=1).to_csv("log.csv", index=False)
    today.set_axis(names, axis=1).iloc[:, ::-1].to_csv("today.csv", index=False)
    run(f"train --dataset log.csv --model ials --columns {columns}")
    expected = plsa.fit(log, "ials").update(today).recommend()
    for source in "today.csv", today:
        pd.testing.assert_frame_equal(plsa.load("model.plsa").update(source).recommend(), expected)
    swapped = plsa.load("model.plsa").update("today.csv", columns="user=Was,item=3").item_vectors()
    assert 9999 in swapped.index


def test_a_filter_for_other_users_is_questioned_only_if_the_model_knows_none_of_them(run, shop):
    Path("mine.csv").write_text("user,item\n7,1\n")
    assert "none of the users" not in run("recommend model.plsa --user 42 --exclude mine.csv").stderr
    Path("mine.csv").write_text("user,item\nC7,1\nC42,2\n")
    assert "none of the users" in run("recommend model.plsa --user 42 --exclude mine.csv").stderr


def test_a_model_of_swapped_columns_takes_later_files_at_their_word():
    model = plsa.fit(LOG, "ease", columns="user=item,item=user")
    assert model.for_newcomers(pd.DataFrame({"user": ["new"], "item": [1]})).recommend().user[0] == "new"


TILL = "Acct,Art Code,Pcs,Sold on\n"


@pytest.fixture
def till(run):
    rows = (
        f"C{user},{item:04},2,{1 + (user + item) % 28:02}/12/2025\n"
        for user, item in zip(LOG.user, LOG.item, strict=True)
    )
    Path("log.csv").write_text(TILL + "".join(dict.fromkeys(rows)))
    run("train --dataset log.csv --columns 'user=Acct,item=Art Code,count=Pcs,time=Sold on'")


def test_an_update_asks_for_a_column_that_was_renamed_and_warns_of_one_that_is_gone(run, till):
    update = "update model.plsa today.csv --out next.plsa"
    for old, new, flag in ("Pcs", "Pieces", "count=Pieces"), ("Sold on", "Shipping", "time=Shipping"):
        Path("today.csv").write_text(Path("log.csv").read_text().replace(old, new))
        assert flag in run(update, 2).stderr
        gains = run(f"{update} --columns {flag} --json")
        assert gains["changed"] == gains["new_ratings"] == 0
    assert "Taken for an overlap" in run(f"{update} --columns {flag}").stderr
    for content in "Acct,Art Code\nC1,0007\n", TILL + "C1,0007,,\nC2,0007,1,2026-01-02\n":
        Path("today.csv").write_text(content)
        notes = run(update).stderr
        assert "read no counts in 1 row" in notes
        assert "read no times in 1 row" in notes


def test_one_day_s_dates_are_read_in_the_training_log_s_order(run, till):
    Path("today.csv").write_text(TILL + "C1,0007,1,02/01/2026\n")
    assert "Read 02/01/2026 as 2026-01-02" in run("update model.plsa today.csv --out next.plsa").stderr
    assert plsa.load("next.plsa").model.index.training.end_time == pd.Timestamp("2026-01-02").timestamp()


def test_filters_and_baskets_may_use_the_log_s_names(run, till):
    for content in (
        "Art Code\n0007\n",
        "Art Code,Stock\n0007,3\n",
        "Acct,Art Code\nC1,0007\n",
        "Product ID\n0007\n",
    ):
        Path("stock.csv").write_text(content)
        lists = run("recommend model.plsa --user C1 --keep-rated --candidates stock.csv").stdout
        assert pd.read_csv(io.StringIO(lists), dtype=str).item.tolist() == ["0007"]
    Path("basket.csv").write_text("Art Code\n0007\n")
    assert "Did you mean 'C1'?" in run("recommend model.plsa --ratings basket.csv --user c1").stderr
    assert "Did you mean '0007'?" in run("recommend model.plsa --exclude 7", 2).stderr
    Path("stock.csv").write_text("Thing,Stock\n0007,3\n0008,1\n")
    assert "Call it 'item'" in run("recommend model.plsa --exclude stock.csv", 2).stderr
