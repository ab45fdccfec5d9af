"""Predictions that another program made on the output of `plsa split`."""

from pathlib import Path

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Pairs, Ratings
from plsa_cli.data.sources import load_predictions
from plsa_cli.errors import PlsaError


def file_for(path: Path, split: str, splits: int) -> Path:
    """One file for one split; else a folder that holds repeat-01.csv or repeat-01/predictions.csv, and so on."""
    if not path.is_dir():
        if splits > 1 and path.exists():
            raise PlsaError(
                f"{path} is one file, and there are {splits} splits. Give a folder with {split}.csv and so on."
            )
        return path
    for file in path / f"{split}.csv", path / split / "predictions.csv":
        if file.exists():
            return file
    raise PlsaError(
        f"{path} has no predictions for {split}. Put them in {split}.csv or {split}/predictions.csv."
    )


def read(path: Path, test: Ratings, scale: tuple[float, float], encoding: str | None) -> Array:
    """In the order of `test`. The file must hold each test pair once, and nothing else."""
    pairs, values, is_named = load_predictions(path, encoding)
    rows = test.rows_of(pairs)
    counts = np.bincount(rows[rows >= 0], minlength=len(test))
    faults: list[tuple[Pairs, Array, str]] = [
        (pairs, rows < 0, "rows are not in the test set"),
        (test, counts == 0, "test pairs have no prediction"),
        (test, counts > 1, "pairs appear more than once"),
    ]
    for owner, bad, fault in faults:
        if bad.any():
            user, item = owner.user_ids[owner.users[bad.argmax()]], owner.item_ids[owner.items[bad.argmax()]]
            raise PlsaError(
                f"{path}: {bad.sum():,} {fault}, such as user '{user}' and item '{item}'. Predict each row of "
                "this split's test.csv once, and evaluate with the split.yaml that `plsa split` wrote."
            )
    values = values[np.argsort(rows)]
    if not is_named and np.array_equal(values, test.values):
        raise PlsaError(
            f"{path} holds the true ratings and no predictions. Add a column called 'prediction'."
        )
    clipped = values.clip(*scale)
    if len(values) >= 10 and np.mean(clipped != values) > 0.75:
        raise PlsaError(
            f"{path}: most predictions, from {values.min():g} to {values.max():g}, are outside the ratings' scale of "
            f"{scale[0]:g} to {scale[1]:g}. Give them on that scale."
        )
    return clipped
