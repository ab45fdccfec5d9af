"""Running trials, and keeping the finished ones so that a run can resume."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.errors import FitError
from plsa_cli.experiment.external.classes import named_in
from plsa_cli.experiment.run.trials import Outcome, Trial, run_trial
from plsa_cli.files import write_bytes
from plsa_cli.models.convergence import Convergence
from plsa_cli.models.storage import checksum
from plsa_cli.progress import log, track

Executor = Callable[[Sequence[Trial]], Iterator[tuple[int, Outcome | FitError]]]
"""Yields each trial's index and outcome as it ends."""

_MOST_RATINGS_AT_ONCE = 60_000_000
"""Trials run side by side while their copies of the ratings take a few gigabytes at most."""


def run_here(trials: Sequence[Trial]) -> Iterator[tuple[int, Outcome | FitError]]:
    return cores.map_jobs(
        run_trial, trials, min(cores.limit(), _MOST_RATINGS_AT_ONCE // len(trials[0].ratings))
    )


def _as_array(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


class Runner:
    """What a user's class depends on cannot be known, so its finished trials count only with `reuse`."""

    def __init__(self, store: Path | None, execute: Executor = run_here, reuse: bool = False) -> None:
        self._store, self._execute, self._reuse, self.reused = store, execute, reuse, 0

    def _recall(self, key: str) -> Outcome | None:
        if self._store is None:
            return None
        try:
            arrays = load((self._store / key).read_bytes())
            if arrays.pop("sha256").tobytes() != checksum(arrays).encode():
                return None
            return Outcome(
                convergence=Convergence.model_validate_json(arrays.pop("convergence").tobytes()), **arrays
            )
        except (OSError, SafetensorError, KeyError):  # Missing or damaged: either way, run it again.
            return None

    def _keep(self, key: str, outcome: Outcome | FitError) -> None:
        if self._store and isinstance(outcome, Outcome):
            arrays = vars(outcome) | {"convergence": _as_array(outcome.convergence.model_dump_json())}
            write_bytes(self._store / key, save(arrays | {"sha256": _as_array(checksum(arrays))}))

    def run(self, trials: Sequence[Trial], description: str) -> list[Outcome | FitError]:
        keys = [trial.key() for trial in trials]
        outcomes: dict[str, Outcome | FitError] = {
            key: kept
            for key, trial in zip(keys, trials, strict=True)
            if (self._reuse or not named_in(*trial.entry[1:])) and (kept := self._recall(key))
        }
        self.reused += len(outcomes)
        waiting = {key: trial for key, trial in zip(keys, trials, strict=True) if key not in outcomes}
        if waiting_keys := list(waiting):
            for index, outcome in track(self._execute(list(waiting.values())), description, len(waiting)):
                self._keep(waiting_keys[index], outcome)
                outcomes[waiting_keys[index]] = outcome
        return [outcomes[key] for key in keys]


@contextmanager
def runner_for(out: Path | None, scheduler: str | None, reuse: bool) -> Iterator[Runner]:
    """Finished trials are kept under `out`. With a scheduler's address they run on its Dask cluster."""
    with ExitStack() as stack:
        execute: Executor = run_here
        if scheduler:
            from plsa_cli.experiment.run.cluster import connect

            execute = stack.enter_context(connect(scheduler))
        runner = Runner(out and out / "trials", execute, reuse)
        yield runner
    if runner.reused:
        log.info(f"Reused {runner.reused:,} finished trials.")
