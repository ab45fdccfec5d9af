import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import plsa_cli as plsa
from tests.samples import development_split, simulated


def test_predictions_line_up_with_the_frame_that_asked():
    ratings = pd.DataFrame(
        {"userId": [1, 1, 2], "movieId": [10, 20, 10], "stars": [5, 2, 4]}, index=[7, 3, 5]
    )
    model = plsa.fit(ratings, "pop")
    assert ratings.assign(guess=model.predict(ratings).prediction).guess.tolist() == pytest.approx(
        [4.5, 2, 4.5]
    )
    assert model.recommend(2)[["user", "item"]].to_numpy().tolist() == [[2, 20]]


def test_a_tuned_config_goes_straight_into_evaluate_and_train():
    frame = simulated().to_frame()
    tuned = plsa.tune(dataset=frame, models=["baseline"])
    evaluation = plsa.evaluate(tuned.config, seed=5)
    assert evaluation.results[0].settings == tuned.to_dict()["results"][0]["settings"]
    assert (
        evaluation.data.test_ratings
        < plsa.evaluate(dataset=frame, models=["baseline"], seed=5).data.test_ratings
    )
    assert plsa.train(tuned.config).model.settings.model_dump() == evaluation.results[0].settings


def test_training_lets_go_of_the_ratings_before_the_long_work():
    """In a new process, where libraries that set themselves up may hold on to a caller's variables."""
    script = """
import weakref, plsa_cli as plsa
from plsa_cli.models import model
from plsa_cli.models.index import Training
standardised, watched = Training.standardised, []
Training.standardised = lambda self, values: watched.append(weakref.ref(values)) or standardised(self, values)
learned = model._learned
model._learned = lambda *job: print(watched[-1]() is None) or learned(*job)
plsa.train(dataset="simulated")
plsa.fit("simulated")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\nTrue\n"


def test_a_user_is_found_however_pandas_has_typed_the_id():
    model = plsa.fit(simulated(), "baseline")
    assert model.recommend(np.array([3.0])).equals(model.recommend("3"))


@pytest.mark.parametrize(
    "call",
    [
        lambda frame: plsa.evaluate(frame),
        lambda frame: plsa.fit("pop", frame),
        lambda frame: plsa.fit(frame, "pop").recommend(frame),
        lambda frame: plsa.fit(frame, "pop").recommend(top=2.5),
    ],
)
def test_a_misplaced_argument_is_refused(call):
    with pytest.raises(plsa.PlsaError):
        call(simulated().to_frame())


def test_a_misspelt_option_is_refused():
    with pytest.raises(plsa.PlsaError, match="Did you mean 'states'"):
        plsa.fit(simulated(), "prior-plsa", stats=3)
    with pytest.raises(plsa.PlsaError, match="Did you mean 'repeats'"):
        plsa.evaluate(dataset=simulated(), repeat=3)


def test_users_folded_in_score_as_if_trained_on(real_data):
    training, test = development_split(real_data("movielens"))
    is_new, test = training.users % 10 == 0, test.take(test.users % 10 == 0)
    folded = plsa.fit(training.take(~is_new), "prior-plsa").for_newcomers(training.take(is_new))
    errors = [
        np.sqrt(np.mean((model.predict(test).prediction - test.values) ** 2))
        for model in (folded, plsa.fit(training, "prior-plsa"))
    ]
    assert errors[0] == pytest.approx(errors[1], abs=0.01)
