"""Running trials on an existing Dask cluster."""

import logging
import shutil
import sys
import tempfile
import uuid
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from plsa_cli import cores
from plsa_cli.data.ratings import Ratings
from plsa_cli.errors import FitError, PlsaError
from plsa_cli.experiment.config.schema import Entry
from plsa_cli.experiment.external import classes
from plsa_cli.experiment.run.trials import Outcome, Trial, run_trial, source_digest
from plsa_cli.progress import log

try:
    import distributed
except ImportError:
    raise PlsaError(
        "--scheduler needs a package that is not installed: pip install 'dask[distributed]'"
    ) from None

_SECONDS_TO_CONNECT = 5
_SECONDS_FOR_A_WORKER = 120


class _Ratings(distributed.WorkerPlugin):
    """A plugin reaches each worker once, late joiners too. Scattered data would die with its worker."""

    def __init__(self, ratings: Ratings) -> None:
        self.ratings = ratings


class _Module(distributed.WorkerPlugin):
    """A user's file, importable on each worker for the length of a run."""

    def __init__(self, name: str, source: bytes) -> None:
        self.module, self.source = name, source

    def setup(self, worker: distributed.Worker) -> None:
        self.folder = tempfile.mkdtemp(prefix="plsa-", dir=worker.local_directory)
        Path(self.folder, f"{self.module}.py").write_bytes(self.source)
        sys.modules.pop(self.module, None)
        sys.path.insert(0, self.folder)

    def teardown(self, worker: distributed.Worker) -> None:
        sys.modules.pop(self.module, None)
        sys.path.remove(self.folder)
        shutil.rmtree(self.folder, ignore_errors=True)


def _run_on_worker(source: str, plugin: str, roles: bytes, fields: dict[str, Any]) -> Outcome | FitError:
    worker = distributed.get_worker()
    if source != source_digest():
        raise PlsaError(f"The worker {worker.address} has another version of plsa. Install this one there.")
    trial = Trial(worker.plugins[plugin].ratings, np.frombuffer(zlib.decompress(roles), np.int8), **fields)
    try:
        with cores.capped(worker.state.nthreads):
            return run_trial(trial)
    except PlsaError as error:
        if isinstance(error.__cause__, ModuleNotFoundError):
            raise PlsaError(
                f"The worker {worker.address} has no module '{error.__cause__.name}', which {trial.entry.model} needs. "
                "Only the class's own file is sent: install that module on the workers, or put its code in that file."
            ) from None
        raise


class _Cluster:
    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self.plugins: dict[str, str] = {}

    def _send(self, key: str, plugin: distributed.WorkerPlugin) -> str:
        if key not in self.plugins:
            self.plugins[key] = f"plsa-{uuid.uuid4().hex}"
            self._client.register_plugin(plugin, name=self.plugins[key])
        return self.plugins[key]

    def _send_class(self, name: str) -> str:
        """A class in a file of its own is sent along. One in a package must be installed on the workers."""
        module = classes.module_of(name)
        if module.__name__ == "__main__":
            raise PlsaError(f"A worker cannot import {name}. Put the class in a file of its own.")
        if not module.__package__ and module.__file__:
            self._send(module.__name__, _Module(module.__name__, Path(module.__file__).read_bytes()))
        return f"{module.__name__}:{name.rpartition(':')[2]}"

    def _for_workers(self, entry: Entry) -> Entry:
        spec = {"model": entry.model, **entry.settings}
        for own in classes.specs_in(spec):
            if classes.is_outside(own["model"]):
                own["model"] = self._send_class(own["model"])
        return Entry(entry.name, spec.pop("model"), spec)

    def __call__(self, trials: Sequence[Trial]) -> Iterator[tuple[int, Outcome | FitError]]:
        distinct = {id(trial.roles): trial.roles for trial in trials}
        roles = {key: zlib.compress(array.tobytes(), 1) for key, array in distinct.items()}
        futures = {}
        for index, trial in enumerate(trials):
            plugin = self._send(trial.ratings.checksum, _Ratings(trial.ratings))
            fields = {name: value for name, value in vars(trial).items() if name not in ("ratings", "roles")}
            fields["entry"] = self._for_workers(trial.entry)
            task = partial(_run_on_worker, source_digest(), plugin, roles[id(trial.roles)], fields)
            futures[self._client.submit(task, key=f"trial-{uuid.uuid4().hex}")] = index
        for future in distributed.as_completed(futures, loop=self._client.loop):
            yield futures[future], future.result()


@contextmanager
def connect(address: str) -> Iterator[_Cluster]:
    # It logs tracebacks of errors that it also raises.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PlsaError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, and give the "
            "address that it prints."
        ) from None
    cluster = _Cluster(client)
    try:
        if not client.nthreads():
            log.info(f"Waiting for a worker. Start one with `dask worker {address}`.")
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        yield cluster
    except (
        distributed.KilledWorker,
        CancelledError,
        distributed.client.FutureCancelledError,
        OSError,
        ImportError,
    ) as error:
        raise PlsaError(
            f"The cluster at {address} could not finish: {error}. Check that its workers run and have plsa "
            "installed. Finished trials are kept."
        ) from None
    finally:
        with suppress(Exception):  # The scheduler may be gone.
            if client.status == "running":
                for plugin in cluster.plugins.values():
                    client.unregister_worker_plugin(plugin)
        client.close(timeout=_SECONDS_TO_CONNECT)
