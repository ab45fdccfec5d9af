"""The rows behind an evaluation's figures, for the reader's own tests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data.ids import labelled
from plsa_cli.data.ratings import Ratings
from plsa_cli.data.splits import GIVEN, TEST, VALIDATION
from plsa_cli.errors import PlsaError
from plsa_cli.evaluation.accuracy import error_totals
from plsa_cli.evaluation.ranking import coverage, hits_in, list_metrics, novelty
from plsa_cli.experiment.config.schema import RankingSettings
from plsa_cli.experiment.run.trials import Outcome
from plsa_cli.kernels.layout import counts_of


class Tested(NamedTuple):
    """A split's test ratings, and how many training ratings their users and items had."""

    ratings: Ratings
    user_support: Array
    item_support: Array
    item_shares: Array
    """For each item that a list can hold, the share of the training users who have it."""

    @classmethod
    def of(cls, ratings: Ratings, roles: Array) -> "Tested":
        test, fitted_on = ratings.take(roles == TEST), roles <= VALIDATION
        user_counts = counts_of(ratings.users[fitted_on], len(ratings.user_ids))
        given_counts = counts_of(ratings.users[roles == GIVEN], len(ratings.user_ids))
        item_counts = counts_of(ratings.items[fitted_on], len(ratings.item_ids))
        return cls(
            test,
            (user_counts + given_counts)[test.users],
            item_counts[test.items],
            item_counts / np.count_nonzero(user_counts),
        )

    def relevant(self, ranking: RankingSettings) -> Ratings:
        if ranking.threshold is None:
            return self.ratings
        if not (is_relevant := self.ratings.values >= ranking.threshold).any():
            raise PlsaError(
                f"No test rating reaches {ranking.threshold:g}, so nothing is relevant. Lower ranking.threshold."
            )
        return self.ratings.take(is_relevant)


def list_scores(outcome: Outcome, test: Tested, ranking: RankingSettings) -> tuple[Array, dict[str, Array]]:
    """The users with a relevant test rating, and each metric for each of them. Coverage is one number."""
    liked = test.relevant(ranking)
    liked_counts = np.bincount(liked.users)
    users = np.flatnonzero(liked_counts)
    lists = outcome.lists[np.searchsorted(np.flatnonzero(np.bincount(test.ratings.users)), users)]
    hits = hits_in(users, lists, liked.users, liked.items)
    scores: dict[str, Array] = {}
    for k in ranking.lengths:
        at_k = list_metrics(hits, liked_counts[users], k)
        at_k["coverage"] = np.array(coverage(lists[:, :k], int(np.count_nonzero(test.item_shares))))
        at_k["novelty"] = novelty(lists[:, :k], test.item_shares)
        scores |= {ranking.key(metric, k): values for metric, values in at_k.items()}
    return users, scores


@dataclass(frozen=True)
class Details:
    splits: Sequence[str]
    tests: Sequence[Tested]
    outcomes: Mapping[str, Sequence[Outcome]]
    ranking: RankingSettings | None

    def _runs(self) -> Iterator[tuple[dict[str, int], Outcome, Tested]]:
        for model, outcomes in enumerate(self.outcomes.values()):
            for split, (outcome, test) in enumerate(zip(outcomes, self.tests, strict=True)):
                yield {"model": model, "split": split}, outcome, test

    def _joined(self, frames: list[pd.DataFrame]) -> pd.DataFrame:
        """With text in place of the numbers of models, splits, users and items."""
        frame, ratings = pd.concat(frames, ignore_index=True), self.tests[0].ratings
        texts = {
            "model": self.outcomes,
            "split": self.splits,
            "user": ratings.user_ids,
            "item": ratings.item_ids,
        }
        for name in texts.keys() & set(frame):
            frame[name] = labelled(frame[name].to_numpy(), np.array(list(texts[name]), object))
        return frame

    def test_predictions(self) -> pd.DataFrame:
        frames = []
        for keys, outcome, test in self._runs():
            if outcome.predictions.size:
                columns = {
                    "user": test.ratings.users,
                    "item": test.ratings.items,
                    "rating": test.ratings.values,
                }
                columns["prediction"] = outcome.predictions
                columns |= {"deviation": outcome.deviations} if outcome.deviations.size else {}
                frames.append(pd.DataFrame(keys | columns))
        empty = pd.DataFrame(columns=["model", "split", "user", "item", "rating", "prediction"])
        return self._joined(frames) if frames else empty

    def user_scores(self) -> pd.DataFrame:
        frames = []
        for keys, outcome, test in self._runs():
            n_users = len(test.ratings.user_ids)
            counts = np.bincount(test.ratings.users, minlength=n_users)
            users = np.flatnonzero(counts)
            frame = pd.DataFrame(keys | {"user": users, "test_ratings": counts[users]}, index=users)
            if outcome.predictions.size:
                totals = error_totals(test.ratings.users, outcome.predictions - test.ratings.values, n_users)
                frame["rmse"] = np.sqrt(totals["rmse"].sums[users] / counts[users])
                frame["mae"] = totals["mae"].sums[users] / counts[users]
            if self.ranking and outcome.lists.size:
                listed, scores = list_scores(outcome, test, self.ranking)
                frame = frame.join(
                    pd.DataFrame({key: own for key, own in scores.items() if own.ndim}, index=listed)
                )
            frames.append(frame)
        return self._joined(frames)
