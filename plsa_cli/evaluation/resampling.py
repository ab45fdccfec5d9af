"""Error bars from resampling users, with all of a user's test ratings kept together.

A user's errors are not independent, and repeats reuse ratings, so neither ratings nor repeats will do as
the unit. But resampling cannot see the luck of a fit, so a difference also counts its variance between repeats.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array

RESAMPLES = 1000
LEVEL = 0.95
_MANY_DEGREES = 200
_CAUTION = 3
"""A few repeats often understate their variance. At its face value, three would give up to 8% false alarms."""


class UserTotals(NamedTuple):
    """A metric of the form Σ sums / Σ counts over the users, or its root."""

    sums: Array
    counts: Array
    root: bool = False

    @classmethod
    def of(cls, users: Array, terms: Array, n_users: int, root: bool = False) -> "UserTotals":
        return cls(np.bincount(users, terms, n_users), np.bincount(users, minlength=n_users), root)


@dataclass(frozen=True)
class Estimate:
    value: float
    resamples: Array
    users: int

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's interval on the bootstrap's standard error. One user gives none."""
        if self.users < 2:
            return None
        error = np.nanstd(self.resamples, ddof=1) * np.sqrt(self.users / (self.users - 1))
        reach = float(_reach(error, self.users - 1))
        return self.value - reach, self.value + reach


def _reach(errors: Any, freedom: Any) -> Array:
    if np.all(freedom >= _MANY_DEGREES):
        # Fisher's expansion of Student's quantile is good to seven digits here. Importing SciPy is 5% of a quick run.
        z = NormalDist().inv_cdf((1 + LEVEL) / 2)
        return (z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)) * errors
    from scipy.special import stdtrit

    return stdtrit(freedom, (1 + LEVEL) / 2) * errors


class Differences(NamedTuple):
    """For each pair of models, in the order of itertools.combinations: the first less the second."""

    values: Array
    reaches: Array
    """To either end of the interval. NaN with one user."""
    p_values: Array
    """Two-sided. One is below 0.05 just when the interval leaves out zero."""


def _variances_of_differences(rows: Array, first: Array, second: Array) -> Array:
    covariance = np.atleast_2d(np.cov(rows - rows[0]))  # Without what all rows share, little cancels below.
    return np.maximum(
        covariance[first, first] + covariance[second, second] - 2 * covariance[first, second], 0
    )


def differences(estimates: Sequence[Estimate], repeats: Array, have_luck: Array) -> Differences:
    """The estimates are from one call of `resample`. `repeats` has a row for each, with its value in each repeat."""
    from scipy.special import stdtr

    first, second = np.triu_indices(len(estimates), 1)
    values, users, count = np.array([own.value for own in estimates]), estimates[0].users, repeats.shape[1]
    gaps = values[first] - values[second]
    if users < 2:
        return Differences(gaps, np.full(len(gaps), np.nan), np.ones(len(gaps)))
    resamples = np.array([own.resamples for own in estimates])
    resamples = resamples[:, ~np.isnan(resamples).any(0)]
    of_users, of_fits = (
        _variances_of_differences(resamples, first, second) * users / (users - 1),
        np.zeros(len(gaps)),
    )
    if count > 1:
        # A closed form adds no luck, so against one there is at most the other's own.
        of_fits, own = _variances_of_differences(repeats, first, second), have_luck * repeats.var(1, ddof=1)
        bounds = np.where(have_luck[first] & have_luck[second], np.inf, own[first] + own[second])
        of_fits = np.minimum(of_fits, bounds) / count
    share = _CAUTION * of_fits / np.maximum(of_users + _CAUTION * of_fits, 1e-300)
    freedom = 1 / (share**2 / max(count - 1, 1) + (1 - share) ** 2 / (users - 1))  # Satterthwaite's
    errors = np.sqrt(of_users + of_fits)
    return Differences(
        gaps, _reach(errors, freedom), 2 * stdtr(freedom, -np.abs(gaps) / np.maximum(errors, 1e-150))
    )


def resample(values: Sequence[float], totals: Sequence[UserTotals], seed: int) -> list[Estimate]:
    """An estimate around each value, all from the same resamples of the tested users."""
    tested = np.flatnonzero(np.any([metric.counts > 0 for metric in totals], axis=0))
    columns = np.array(
        [column[tested] for metric in totals for column in (metric.sums, metric.counts)], float
    )
    rng, drawn, users = np.random.default_rng(seed), np.empty((RESAMPLES, len(columns))), len(tested)
    with cores.occupied():
        for rows in np.array_split(drawn, 40):
            rows[:] = (
                np.array([np.bincount(rng.integers(users, size=users), minlength=users) for _ in rows], float)
                @ columns.T
            )
    with np.errstate(invalid="ignore"):
        ratios = (drawn[:, ::2] / drawn[:, 1::2]).T
    return [
        Estimate(value, np.sqrt(ratio) if metric.root else ratio, int(np.count_nonzero(metric.counts)))
        for value, metric, ratio in zip(values, totals, ratios, strict=True)
    ]


def holm(p_values: Sequence[float] | Array) -> list[float]:
    """Holm's correction: the chance of any false claim among the comparisons stays within the level."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1).tolist()
