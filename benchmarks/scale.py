"""Our own commands and API calls, from 100,000 ratings to 100 million, and on odd shapes.

Large and odd sets are simulated. `--quick` leaves out the 100 million, and `--training` runs only `train`.
"""

import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import plsa_cli as plsa
from benchmarks.common import PLSA, report, seconds, whole_process
from plsa_cli.data.io.writing import write_csv
from plsa_cli.data.sources import load_ratings

MODELS = "prior-plsa", "biased-factors", "bayes-factors"
ONE_MILLION = "simulated:users=6000,items=3700,ratings=1000000"
TEN_MILLION = "simulated:users=70000,items=10700,ratings=10000000"
HUNDRED_MILLION = "simulated:users=480000,items=17770,ratings=100000000"

TRAININGS = [
    ("prior-plsa", ["max_iterations=6", "restarts=1"]),  # Calibration stays on, since it decides the peak.
    ("biased-factors", ["max_iterations=6"]),
    ("bayes-factors", ["max_iterations=12", "time=day"]),
    ("bayes-factors", ["max_iterations=12"]),
    ("auto", []),
]

ITERATION_TIMER = """
import json, sys, time
from plsa_cli.cli import main
from plsa_cli.models import contract
from plsa_cli.models.bayes import model
from plsa_cli.models.plsa import model as mixture
fits = []
def timed(iterations, *_):
    ticks = []
    for iteration in iterations:
        ticks.append(time.perf_counter())
        yield iteration
    fits.append([b - a for a, b in zip(ticks, ticks[1:])])
    json.dump(fits[0], open(sys.argv[-1] + ".json", "w"))  # A later one is a probe's.
contract.track = mixture.track = timed
model.WINDOW = 1  # Fills the low-rank mean as a long run does, so that a short one reaches the same peak.
main()
"""


def commands_and_calls(dataset, folder):
    """Seconds for each command as a whole process, and for the same job as a call on a frame."""
    frame, file, saved = load_ratings(dataset).to_frame(), folder / "ratings.csv", folder / "model.plsa"
    write_csv(frame, file)
    model = plsa.fit(frame, "prior-plsa", max_iterations=1)
    jobs = {
        "describe": ([file], lambda: plsa.describe(frame)),
        "split": (["--dataset", file, "--out", folder], lambda: plsa.split(dataset=frame, out=folder)),
        "train": (
            ["--dataset", file, "--model=prior-plsa", "--out", saved],
            lambda: plsa.fit(frame, "prior-plsa"),
        ),
        "predict": ([saved, file], lambda: model.predict(frame)),
        "recommend": ([saved], model.recommend),
        "evaluate": (
            ["--dataset", file, "--out", folder / f"e{len(frame)}"],
            lambda: plsa.evaluate(dataset=frame),
        ),
        "tune": (
            ["--dataset", file, "--model", "baseline", "--out", folder / f"t{len(frame)}"],
            lambda: plsa.tune(dataset=frame, models=["baseline"]),
        ),
    }
    return {
        name: f"{whole_process(*PLSA, name, *arguments)[0]:.2f} / {seconds(call)[0]:.2f}"
        for name, (arguments, call) in jobs.items()
    }


def odd_shapes():
    """Nanoseconds per rating and iteration, set-up included."""
    usual = load_ratings(ONE_MILLION)
    tiny_users = load_ratings("simulated:users=330000,items=3700,ratings=1000000")
    firsts = np.diff(tiny_users.users, prepend=-1) > 0
    huge_item = replace(tiny_users, items=np.where(firsts, 0, tiny_users.items)).take(
        firsts | (tiny_users.items > 0)
    )
    for label, ratings in (
        ("usual", usual),
        ("3 ratings per user", tiny_users),
        ("and one item that all rated", huge_item),
    ):
        yield {"Shape": label} | {model: per_rating(ratings, model) for model in MODELS}
    for states in 5, 200:
        yield {
            "Shape": f"usual, {states} states",
            "prior-plsa": per_rating(usual, "prior-plsa", states=states),
        }


def short(model, iterations):
    once = {"restarts": 1, "calibrate": False, "tolerance": 0} if model == "prior-plsa" else {}
    return once | {"max_iterations": iterations}


def per_rating(ratings, model, **settings):
    taken = min(seconds(lambda: plsa.fit(ratings, model, **short(model, 20), **settings), 2))
    return f"{taken / 20 / len(ratings) * 1e9:.1f}"


def report_shapes():
    report("shapes", "Nanoseconds per rating and iteration on a million ratings (simulated)", odd_shapes())


def report_commands(folder):
    sets = {"ml-100k": "ml-100k", "MovieLens 1M": "movielens", "10 million (simulated)": TEN_MILLION}
    rows = ({"Ratings": label} | commands_and_calls(dataset, folder) for label, dataset in sets.items())
    report("commands", "Seconds as a whole process / as a call", rows)


def elsewhere(job, *arguments):
    """This process must stay small, since a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as other:
        other.submit(job, *arguments).result()


def write_ratings(dataset, file):
    write_csv(load_ratings(dataset).to_frame(), file)


def training_from_csv(dataset, folder):
    """Peak memory, and the median time of an iteration."""
    file, saved, count = folder / "ratings.csv", folder / "model.plsa", int(dataset.rpartition("=")[2])
    elsewhere(write_ratings, dataset, file)
    for model, settings in TRAININGS:
        arguments = ["--dataset", file, "--model", model, *(f"--set={setting}" for setting in settings)]
        program = [sys.executable, "-c", ITERATION_TIMER] if settings else PLSA
        taken, peak = whole_process(*program, "train", *arguments, "--out", saved)
        row = {"Ratings": f"{count:,}", "Model": model, "Settings": " ".join(settings)}
        row |= {"Peak GB": f"{peak:.1f}", "Seconds": f"{taken:.0f}"}
        if settings:
            iteration = np.median(json.loads(Path(f"{saved}.json").read_text())[-4:])
            row["ns per rating and iteration"] = f"{iteration / count * 1e9:.1f}"
        yield row


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sizes = [ONE_MILLION, TEN_MILLION] + [HUNDRED_MILLION] * ("--quick" not in sys.argv)
        for model in *MODELS, "auto":  # Compile what is not yet cached.
            whole_process(
                *PLSA, "train", "--dataset=simulated", "--model", model, "--out", folder / "model.plsa"
            )
            whole_process(*PLSA, "recommend", folder / "model.plsa")
        if "--training" not in sys.argv:
            elsewhere(report_shapes)
            elsewhere(report_commands, folder)
        rows = (row for size in sizes for row in training_from_csv(size, folder))
        report("training", "Training from a CSV (simulated)", rows)
