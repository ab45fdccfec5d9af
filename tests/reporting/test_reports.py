import csv
import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest

import plsa_cli as plsa
from plsa_cli.data.sources import load_ratings
from plsa_cli.reporting.formats import ResultTable, as_latex, as_markdown, as_text, spreadsheet_text
from tests.samples import ratings_of, simulated
from tests.test_docs import ROOT, run_page

NAMES = [
    "<script>document.title='run'</script>",
    "a_b & 50%",
    "=1+1",
    r"[x] | \bye $\frac$ #~^{ **b**",
    "@SUM(1)",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out, models = tmp_path_factory.mktemp("report"), ["pop", "baseline", "prior-plsa", "factors", "user-mean"]
    tuned = plsa.tune(
        dataset=simulated(60, 40, 900),
        models=dict(zip(NAMES, models, strict=True)),
        out=out,
        set={"title": NAMES[0]},
    )
    config = out / "tuned.yaml"
    assert tuned.searches.keys() == set(NAMES)
    plsa.evaluate(config, dataset=simulated(60, 40, 900), out=out, top=3, repeats=2, set={"title": NAMES[0]})
    return out


TABLE = ResultTable("A & B", ["Model", "RMSE"], [["<b>a_b|c", "-0.5 ± 0.1"]], ["50%"])


def test_formats_by_hand():
    assert (
        as_text(TABLE) == "A & B\n\nModel           RMSE\n--------  ----------\n<b>a_b|c  -0.5 ± 0.1\n\n50%"
    )
    assert as_markdown(TABLE).splitlines()[4] == r"| &lt;b&gt;a\_b\|c | -0.5 ± 0.1 |"
    assert r"\textless{}b\textgreater{}a\_b\textbar{}c & $-$0.5 $\pm$ 0.1 \\" in as_latex(TABLE, "a")
    assert r"\caption{A \& B. 50\%}" in as_latex(TABLE, "a")
    assert list(map(spreadsheet_text, ["=1", " +1", "-x", "\tx", "a=1"])) == [
        "'=1",
        "' +1",
        "'-x",
        "'\tx",
        "a=1",
    ]


def test_names_stay_text_in_every_report(folder):
    with (folder / "table.csv").open(newline="") as file:
        assert [row["name"] for row in csv.DictReader(file)][:5] == [
            *NAMES[:2],
            "'=1+1",
            NAMES[3],
            "'@SUM(1)",
        ]
    page, markdown = (
        (folder / "report.html").read_text(),
        (folder / "table.md").read_text().split("## How")[0],
    )
    assert "<script" not in page + markdown
    cells = [unescape(cell) for cell in re.findall(r'<td class="text">(.*?)</td>', page)]
    assert cells[:5] == NAMES
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_ids_in_splits_and_predictions_read_back_exactly(tmp_path):
    ratings = ratings_of([(user, item, len(item) % 3) for user in NAMES for item in [*NAMES, "007", 'a,"b"']])
    (split,) = plsa.split(dataset=ratings, protocol="leave-one-out", out=tmp_path)
    assert set(load_ratings(split / "test.csv").user_ids) == set(NAMES)
    assert set(plsa.fit(split / "train.csv", "pop").predict(split / "train.csv").item) == set(
        ratings.item_ids
    )


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.fail(f"This check needs {names[0]}.")


def compiled_text(folder, source):
    (folder / "paper.tex").write_text(source)
    subprocess.run(
        [program("pdflatex"), "-halt-on-error", "paper.tex"], cwd=folder, check=True, stdin=subprocess.DEVNULL
    )
    return subprocess.check_output([program("pdftotext"), "-layout", "paper.pdf", "-"], cwd=folder, text=True)


@pytest.mark.release
def test_the_latex_compiles_and_shows_the_names(folder):
    text = compiled_text(
        folder, r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    for shown in "<script>", "b & 50%", "=1+1", r"\bye $\frac$":
        assert shown in text


@pytest.mark.release
def test_the_tutorial_ends_in_a_table_that_compiles(tmp_path, real_data):
    for dataset in "ml-100k", "ml-latest-small", "movietweetings":
        real_data(dataset)
    run_page(ROOT / "docs/tutorial.md", tmp_path)
    source = re.search(r"```latex\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)[1]
    text = compiled_text(tmp_path, source)
    assert re.search(r"Shared fans( +†? ?0\.\d{4} ± 0\.0\d{3}){3}", text)
    assert "a budget of 8 trials" in " ".join(text.split())


@pytest.mark.release
def test_the_page_in_a_browser(folder, tmp_path):
    """The page is shown without its own policy, so a script that slipped in would run."""
    page = re.sub(r'<meta http-equiv="Content-Security-Policy".*', "", (folder / "report.html").read_text())
    probe = """<script>onload = () => document.body.replaceChildren(JSON.stringify([
        document.title, document.scripts.length, document.querySelector("td").innerText,
        [...document.images].every(image => image.naturalWidth > 0),
        document.documentElement.scrollWidth <= innerWidth, [...document.querySelectorAll("h2")].map(h => h.innerText)
    ]))</script>"""
    (tmp_path / "probe.html").write_text(page.replace("</head>", f"{probe}</head>"))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (os.geteuid() == 0) + f" user-data-dir={tmp_path / 'profile'}"
    browser = [
        program("chromium", "google-chrome"),
        *(f"--{flag}" for flag in flags.split()),
        (tmp_path / "probe.html").as_uri(),
    ]
    found = json.loads(
        unescape(re.search(r"<body>(.*)</body>", subprocess.check_output(browser, text=True, timeout=120))[1])
    )
    headings = [
        "Accuracy",
        "Top-N lists",
        "Paired comparisons",
        "Uncertainty",
        "Error by support",
        "Convergence",
        "Tuning",
        "Time",
        "Run it again",
    ]
    assert found == [f"{NAMES[0]} (simulated)", 1, NAMES[0], True, True, headings]
