"""What each item of a user's history adds to the score of an entry in their list."""

from collections.abc import Callable

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.errors import PlsaError
from plsa_cli.models.contract import ExplainsLists, HasVectors
from plsa_cli.models.model import Model
from plsa_cli.models.moments import gram_of, second_moments
from plsa_cli.models.updates.correction import NOISE

Explainer = Callable[[int, Array], Array]
"""Given a user and some items: a row for each of those, and a column for each item of the history."""


def _through_vectors(model: Model) -> Explainer:
    """A user's vector is near a ridge regression of their ratings on the items', and so a sum over those ratings."""
    index, parameters = model.index, model.able_to(HasVectors, "has no vectors")
    users, items = parameters.vectors()
    if (
        not model.ranker.are_ratings
    ):  # Shares of a probability: the user's states, as each pick points to them.
        assert model.ranker.sides
        scored = model.ranker.sides[1]
        return lambda user, listed: _by_states(users[user], items[index.history_of(user)], scored[listed])
    if (values := index.rated_values) is None:
        raise PlsaError("This model file of version 1 holds no ratings to explain by. Train it again.")
    prior = second_moments(users, index.user_counts)

    def contributions(user: int, listed: Array) -> Array:
        history, rows = index.history_of(user), index.rows_of(user)
        times = None if index.rated_times is None else index.rated_times[rows]
        scores = parameters.score(index.query(np.full(len(history), user, np.int32), history, times))
        features = items[history]
        tastes = values[rows] - scores + features @ users[user]  # What the biases leave.
        normal = prior @ gram_of(features) + NOISE * np.eye(len(prior))
        return items[listed] @ np.linalg.solve(normal, prior @ (features.T * tastes))

    return contributions


def _by_states(weights: Array, picked: Array, listed: Array) -> Array:
    responsibilities = weights * picked / (picked @ weights)[:, None]
    return listed @ responsibilities.T / max(len(picked), 1)


def explainer_of(model: Model) -> Explainer:
    """On the scale of the lists' scores."""
    parameters = model.able_to(ExplainsLists | HasVectors, "scores by no items of a history")
    contributions = (
        parameters.contributions if isinstance(parameters, ExplainsLists) else _through_vectors(model)
    )
    spread = model.index.training.spread if model.ranker.are_ratings else 1
    return lambda user, items: spread * contributions(user, items).astype(np.float64)
