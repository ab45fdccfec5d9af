"""plsa against its peers on MovieLens 1M's reference split, all in one run and scored by one function.

`--quick` leaves out the peers that take minutes. Settings were chosen on the development split.
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks import em
from benchmarks.common import (
    PEERS_PYTHON,
    PLSA,
    RESULTS,
    report,
    run_peer,
    seconds,
    whole_process,
    write_reference_split,
)
from plsa_cli import cores
from plsa_cli.data.ratings import DAY
from plsa_cli.evaluation.accuracy import rmse
from plsa_cli.files import write_bytes
from plsa_cli.models.model import Recipe
from plsa_cli.reporting.figures import ACCENT, INK, as_picture, new_axes

QUICK_FACTORS = {"factors": 48, "max_iterations": 12, "learning_rate": 0.06, "start_deviation": 0.04}
OURS = [
    ("baseline", {}),
    ("knn-baseline", {}),
    ("biased-factors", {"factors": 32, "max_iterations": 8, "learning_rate": 0.08, "start_deviation": 0.06}),
    ("biased-factors", QUICK_FACTORS),
    ("biased-factors", QUICK_FACTORS | {"factors": 64, "max_iterations": 16, "learning_rate": 0.05}),
    ("biased-factors", {}),
    ("implicit-factors", {}),
    *(("bayes-factors", {"max_iterations": sweeps}) for sweeps in (12, 15, 20, 30, 120)),
]
NEIGHBOURS = {"name": "pearson_baseline", "user_based": False, "shrinkage": 400}
PEERS = [
    (
        "Surprise BaselineOnly",
        "surprise",
        {"algorithm": "BaselineOnly", "bsl_options": {"reg_u": 6, "reg_i": 3}},
    ),
    *(
        (
            "Surprise SVD",
            "surprise",
            {
                "algorithm": "SVD",
                "n_factors": k,
                "n_epochs": epochs,
                "lr_all": rate,
                "reg_all": penalty,
                "init_std_dev": 0.02,
            },
        )
        for k, epochs, rate, penalty in [(100, 40, 0.007, 0.05), (64, 20, 0.012, 0.04), (32, 20, 0.012, 0.04)]
    ),
    ("Surprise KNNBaseline", "surprise", {"algorithm": "KNNBaseline", "k": 20, "sim_options": NEIGHBOURS}),
    *(
        ("Cornac MF", "cornac", {"k": k, "max_iter": epochs, "learning_rate": rate, "lambda_reg": 0.05})
        for k, epochs, rate in [(100, 40, 0.007), (100, 20, 0.014), (64, 25, 0.012), (32, 30, 0.01)]
    ),
    *(
        ("cmfrec", "cmfrec", {"k": k, "lambda_": 0.06, "scale_lam": True, "niter": epochs})
        for k, epochs in [(32, 6), (50, 10)]
    ),
    ("LIBMF", "libmf", {"k": 32, "nr_iters": 15, "eta": 0.1, "penalty": 0.05}),
    ("LIBMF", "libmf", {"k": 32, "nr_iters": 8, "eta": 0.2, "penalty": 0.05}),
    ("LensKit BiasedMF", "lenskit", {"embedding_size": 32, "epochs": 10, "regularization": 0.06}),
]
SLOW_PEERS = [
    (
        "Surprise SVD++",
        "surprise",
        {
            "algorithm": "SVDpp",
            "cache_ratings": True,
            "n_factors": 32,
            "n_epochs": 20,
            "lr_all": 0.007,
            "reg_all": 0.03,
            "init_std_dev": 0.03,
        },
    ),
    ("myFM regression", "myfm", {"ordinal": False, "sweeps": 50, "rank": 32}),
    *(("myFM ordinal", "myfm", {"ordinal": True, "sweeps": sweeps, "rank": 32}) for sweeps in (50, 500)),
]


LABEL_PLACES = {
    **dict.fromkeys(
        ["biased-factors", "implicit-factors", "knn-baseline", "bayes-factors"], ((-6, -3), "right")
    ),
    **dict.fromkeys(["Surprise SVD", "Surprise KNNBaseline"], ((6, -4), "left")),
    **dict.fromkeys(["Cornac MF", "myFM regression", "myFM ordinal"], ((0, -13), "center")),
}


class Run(NamedTuple):
    name: str
    settings: dict
    rmse: float
    fit: float
    predict: float
    process: float | None = None
    """Seconds from the files to the predictions, as a whole process."""

    @property
    def both(self):
        return self.fit + self.predict


def quickest(run_once):
    """The quickest of three runs, on each clock. A run that takes over five seconds is made once."""
    runs = [run_once()]
    runs += [run_once() for _ in range(2 * (runs[0].both < 5))]
    best = min(runs, key=lambda run: run.both)
    print(best, file=sys.stderr, flush=True)
    return best._replace(process=best.process and min(run.process for run in runs))


def our_runs(training, test, folder):
    # myFM sees times by the day, so that is all that any of our models gets.
    training, test = (replace(part, times=part.times // DAY * DAY) for part in (training, test))
    for name, settings in OURS:

        def run_once(name=name, settings=settings):
            models, predictions, process = [], [], None
            times = seconds(lambda: models.append(Recipe.of(name, settings).fit(training)))
            times += seconds(lambda: predictions.append(models[0].predict(test)))
            if name == "biased-factors":
                files = "--dataset", Path(folder, "train.csv"), "--test", Path(folder, "test.csv")
                flags = [f"--set={key}={value}" for key, value in settings.items()]
                with tempfile.TemporaryDirectory() as fresh:
                    process, _ = whole_process(*PLSA, "evaluate", *files, "--model", name, *flags, cwd=fresh)
            return Run(name, settings, rmse(predictions[0] - test.values), *times, process)

        Recipe.of(name, {"max_iterations": 2} if "factors" in name else {}).fit(training).predict(
            test
        )  # Compiles.
        yield quickest(run_once)


def peer_runs(peers, training, test, folder):
    for name, library, settings in peers:
        if subprocess.run([PEERS_PYTHON, "-c", f"import {library}"], capture_output=True).returncode:
            print(f"{name} is not installed, and was not run.", file=sys.stderr)
            continue

        def run_once(name=name, library=library, settings=settings):
            started = time.perf_counter()
            predictions, *times = run_peer(library, settings, folder)
            process = time.perf_counter() - started
            return Run(
                name, settings, rmse(predictions.clip(*training.bounds) - test.values), *times, process
            )

        yield quickest(run_once)


def races(ours, peers):
    """Our quickest run that is at least as accurate as the peer's quickest."""

    def named(name):
        return [run for run in peers if run.name == name]

    factor_peers = [
        run
        for run in peers
        if run.name in ("Surprise SVD", "Cornac MF", "cmfrec", "LIBMF", "LensKit BiasedMF")
    ]
    accurate = [run for run in factor_peers if run.rmse <= 0.846]
    for model, rivals, clock in [
        ("baseline", named("Surprise BaselineOnly"), "fit"),
        ("biased-factors", accurate, "fit"),
        ("biased-factors", factor_peers, "fit"),
        ("biased-factors", named("Surprise SVD"), "fit"),
        ("implicit-factors", named("Surprise SVD++"), "fit"),
        ("implicit-factors", sorted(factor_peers, key=lambda run: run.rmse)[:1], "fit"),
        ("knn-baseline", named("Surprise KNNBaseline"), "both"),
        ("bayes-factors", named("myFM regression"), "fit"),
        *(("bayes-factors", [run], "fit") for run in named("myFM ordinal")),
        ("biased-factors", accurate, "process"),
        ("biased-factors", named("cmfrec"), "process"),
        ("biased-factors", factor_peers, "process"),
    ]:
        if rival := min(rivals, key=lambda run, clock=clock: getattr(run, clock), default=None):
            own = [run for run in ours if run.name == model]
            good = [run for run in own if run.rmse <= rival.rmse] or [min(own, key=lambda run: run.rmse)]
            run = min(good, key=lambda run, clock=clock: getattr(run, clock))
            yield {
                "Ours": model,
                "Against": rival.name,
                "Clock": {"fit": "fit", "both": "fit and predict", "process": "whole process"}[clock],
                "RMSE": f"{run.rmse:.4f}",
                "Their RMSE": f"{rival.rmse:.4f}",
                "Seconds": f"{getattr(run, clock):.2f}",
                "Their seconds": f"{getattr(rival, clock):.2f}",
                "Ratio": f"{getattr(rival, clock) / getattr(run, clock):.2f}×",
            }


def thread_ratios(training):
    medians = em.measure()
    yield {
        "Job": "One EM iteration",
        "Two threads against one": f"{medians[1] / medians[2]:.2f}×",
        "Against NumPy": f"{medians['numpy'] / medians[2]:.0f}×",
    }
    for name in "prior-plsa", "biased-factors", "bayes-factors":
        taken = {1: [], 2: []}
        for threads in (1, 2) * 3:
            with cores.capped(threads):
                taken[threads] += seconds(lambda name=name: Recipe.of(name).fit(training))
        yield {
            "Job": f"{name}, a default fit",
            "Two threads against one": f"{min(taken[1]) / min(taken[2]):.2f}×",
        }


def draw(ours, peers):
    axes = new_axes(
        "MovieLens 1M: error against time, on two cores", "Seconds to fit and predict", "RMSE", height=4.6
    )
    for runs, colour, label in (ours, INK, "plsa"), (peers, ACCENT, "Peers"):
        axes.plot([run.both for run in runs], [run.rmse for run in runs], "o", color=colour, label=label)
        for name in dict.fromkeys(run.name for run in runs):
            family = sorted((run for run in runs if run.name == name), key=lambda run: run.both)
            axes.plot([run.both for run in family], [run.rmse for run in family], color=colour, linewidth=0.8)
            offset, side = LABEL_PLACES.get(name, ((0, 7), "center"))
            end = family[0 if side == "right" else -1]
            axes.annotate(
                name,
                (end.both, end.rmse),
                offset,
                textcoords="offset points",
                ha=side,
                color=colour,
                fontsize=8,
            )
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.1)
    axes.legend(frameon=False)
    write_bytes(RESULTS / "error-against-time.png", as_picture(axes, "").png)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, cores.capped(2):
        training, test = write_reference_split("movielens", folder)
        ours = list(our_runs(training, test, folder))
        peers = list(peer_runs(PEERS + SLOW_PEERS * ("--quick" not in sys.argv), training, test, folder))
        report("runs", "Every run", (run._asdict() for run in ours + peers))
        report("races", "At equal or lower RMSE", races(ours, peers))
        draw(ours, peers)
        report(
            "threads",
            "Threads",
            thread_ratios(training),
        )
