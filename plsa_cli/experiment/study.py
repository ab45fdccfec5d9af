"""A config's ratings, and their roles in each of its splits."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data import splits
from plsa_cli.data.ids import extended, in_id_order, positions
from plsa_cli.data.ratings import Pairs, Ratings
from plsa_cli.data.reading.values import Precedent
from plsa_cli.data.sources import load_pairs, load_ratings, load_test
from plsa_cli.errors import PlsaError
from plsa_cli.experiment.config import files as config_files
from plsa_cli.experiment.config.schema import Config
from plsa_cli.experiment.folder import SPLIT, ResultsFolder
from plsa_cli.progress import log, track


def load_dataset(config: Config, cutoff: str | None = None) -> Ratings:
    return load_ratings(config.dataset, items=config.items, cutoff=cutoff, **config.reading)


def _joined(training: Ratings, test: Ratings) -> Ratings:
    merged: dict[str, Any] = {}
    for ids, column in ("user_ids", "users"), ("item_ids", "items"):
        everyone = np.array(in_id_order(extended(getattr(training, ids), getattr(test, ids))), object)
        parts = [positions(getattr(part, ids), everyone)[getattr(part, column)] for part in (training, test)]
        merged |= {ids: everyone, column: np.concatenate(parts)}
    if training.times is not None:
        merged["times"] = np.concatenate(
            [training.times, np.full(len(test), np.nan) if test.times is None else test.times]
        )
    return replace(training, values=np.concatenate([training.values, test.values]), **merged)


def _mask(rows: Array, size: int) -> Array:
    mask = np.zeros(size, bool)
    mask[rows[rows >= 0]] = True
    return mask


def _rows_scored_by_tuner(ratings: Ratings, scored: Pairs) -> Array:
    """A mask. It is empty if these are other ratings, whose ids match no more often than those of shuffled pairs."""
    rows = ratings.rows_of(scored)
    shuffled = replace(scored, items=np.random.default_rng(0).permutation(scored.items))
    found, by_chance = (rows >= 0).sum(), (ratings.rows_of(shuffled) >= 0).sum()
    if found < 0.9 * len(scored) and found < by_chance + 5 * np.sqrt(by_chance):
        log.info(f"The tuner scored other ratings than those of {ratings.name}, so none is left out.")
        return np.zeros(len(ratings), bool)
    log.info(f"The {found:,} ratings that the tuner scored stay out of the test sets.")
    return _mask(rows, len(ratings))


class Study:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.ratings = load_dataset(config, config.split.cutoff)
        self._given_test = self._add_test() if config.test is not None else self._find_probe()
        self.filter = config.filter and config.filter.model_copy(
            update={"min_rating": None} if self.ratings.events else {}
        )
        if self.filter:
            kept = self.filter.kept(self.ratings)
            self.ratings = self.filter.apply(self.ratings, kept)
            self._given_test = None if self._given_test is None else self._given_test[kept]
        self.seeds = config.split.seeds
        if self._given_test is not None:
            self.seeds = sorted(set(self.seeds))
        self._barred = np.zeros(len(self.ratings), bool)
        if config.tuned_on is not None:
            self._barred = _rows_scored_by_tuner(self.ratings, load_pairs(config.tuned_on))

    def _add_test(self) -> Array:
        ratings, options = self.ratings, self.config.reading
        if ratings.scale and not options["scale"]:
            options["scale"] = ratings.scale
        has_times = ratings.times is not None
        precedent = Precedent(
            ratings.name,
            *ratings.bounds,
            len(ratings),
            ratings.time_unit,
            has_times,
            ratings.events,
            date_order=ratings.date_order,
        )
        test = load_test(self.config.test, precedent, **options)
        repeated = _mask(self.ratings.rows_of(test), len(self.ratings))
        if repeated.any():
            log.warning(
                f"{repeated.sum():,} pairs of {test.name} are also in {self.ratings.name}, and are not trained on."
            )
            self.ratings = self.ratings.take(~repeated)
        self.ratings = _joined(self.ratings, test)
        return np.arange(len(self.ratings)) >= len(self.ratings) - len(test)

    def _find_probe(self) -> Array | None:
        if self.config.probe is None:
            return None
        probe = load_pairs(self.config.probe, encoding=self.config.encoding)
        rows = self.ratings.rows_of(probe)
        if missing := (rows < 0).sum():
            raise PlsaError(
                f"{missing:,} pairs of {probe.name} are not in {self.ratings.name}. A probe names ratings to hold out."
            )
        return _mask(rows, len(self.ratings))

    def roles(self, index: int) -> Array:
        if self._given_test is None:
            return splits.draw_roles(self.ratings, self.config.split, index, self._barred)
        roles = splits.around_test(self._given_test, self.seeds[index], self.config.split.fraction)
        return splits.checked(roles, self._barred, f"The given test set for {self.ratings.name}")

    @property
    def protocol(self) -> str:
        return self.config.split.protocol if self._given_test is None else "given"

    def folder_names(self) -> list[str]:
        folds = len(self.seeds) // self.config.split.repeats
        return [
            f"repeat-{index // folds + 1:02}" + (f"-fold-{index % folds + 1}" if folds > 1 else "")
            for index in range(len(self.seeds))
        ]

    def write_splits(self, out: Path) -> list[Path]:
        """A folder for each split, and the config that draws the same splits again."""
        folders = [out / name for name in self.folder_names()]
        if stale := sorted(set(out.glob("repeat-*")) - set(folders)):
            raise PlsaError(
                f"{stale[0]} is from another split, and would be mixed with this one. Choose another --out."
            )
        parts = {"train.csv": splits.TRAIN, "validation.csv": splits.VALIDATION, "test.csv": splits.TEST}
        parts |= {"given.csv": splits.GIVEN} if self.protocol == "new-users" else {}
        results = ResultsFolder(out)
        results.check([*SPLIT, "repeat-*/given.csv"], self.config.inputs())
        for index, folder in enumerate(track(folders, "Writing splits")):
            roles = self.roles(index)
            for name, role in parts.items():
                results.write_csv(f"{folder.name}/{name}", self.ratings.take(roles == role).to_file_frame())
        if self.protocol != "new-users":
            results.remove(["repeat-*/given.csv"], "an earlier split's given ratings")
        results.write_config("split.yaml", config_files.as_file(self.config.recorded(), out))
        return folders
