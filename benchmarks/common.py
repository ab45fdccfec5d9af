"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

from plsa_cli.data.io.writing import write_csv
from plsa_cli.data.sources import load_ratings
from plsa_cli.data.splits import TEST, SplitSettings, draw_roles
from plsa_cli.files import write_text
from plsa_cli.reporting.formats import ResultTable, as_markdown

PEERS_PYTHON = ".venv-peers/bin/python"
PLSA = [sys.executable, "-m", "plsa_cli"]
RESULTS = Path("results/benchmarks")


def seconds(work, times=1):
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        taken.append(time.perf_counter() - started)
    return taken


def whole_process(*command, **options):
    """Run a command to its end. Returns its seconds and its peak memory in GB."""
    started = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def write_reference_split(dataset, folder):
    """The default split's training and test ratings, also written to train.csv and test.csv."""
    ratings = load_ratings(dataset)
    is_test = draw_roles(ratings, SplitSettings(), 0) == TEST
    parts = ratings.take(~is_test), ratings.take(is_test)
    for name, part in zip(("train", "test"), parts, strict=True):
        write_csv(part.to_frame(), Path(folder, f"{name}.csv"))
    return parts


def run_peer(peer, settings, folder):
    """A peer's predictions for the split in `folder`, and its seconds to fit and to predict."""
    files = [Path(folder, name) for name in ("train.csv", "test.csv", "peer.npz")]
    whole_process(PEERS_PYTHON, Path(__file__).with_name("peers.py"), peer, json.dumps(settings), *files)
    with np.load(files[-1]) as saved:
        return saved["predictions"], *saved["seconds"]


def _as_matrix(events, path):
    shape = len(events.user_ids), len(events.item_ids)
    sparse.save_npz(
        path, sparse.csr_array((np.ones(len(events)), (events.users, events.items)), shape), False
    )


def run_list_peer(peer, settings, training, test, top):
    """What list_peers.py saves. Both sets of events have the same ids."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("training.npz", "test.npz", "peer.npz")]
        _as_matrix(training, files[0])
        _as_matrix(test, files[1])
        whole_process(
            PEERS_PYTHON, Path(__file__).with_name("list_peers.py"), peer, json.dumps(settings), top, *files
        )
        with np.load(files[-1]) as saved:
            return dict(saved)


def report(name, title, rows):
    """Show rows as they come, then write them as a Markdown table."""
    rows = [print(row, file=sys.stderr, flush=True) or row for row in rows]
    header = list(dict.fromkeys(key for row in rows for key in row))
    markdown = as_markdown(
        ResultTable(title, header, [[str(row.get(key, "")) for key in header] for row in rows])
    )
    write_text(RESULTS / f"{name}.md", markdown + "\n")
    print(markdown, end="\n\n", flush=True)
