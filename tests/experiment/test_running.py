"""Resuming, interrupting and clusters, with real processes."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

import pytest

import plsa_cli as plsa
from plsa_cli.experiment.run import cache, trials
from tests.cli.test_own_models import ITEM_MEANS
from tests.samples import simulated

EVALUATE = [
    "evaluate",
    "--dataset",
    "simulated",
    "--repeats",
    "12",
    "--model",
    "prior-plsa",
    "--model",
    "pop",
    "--no-page",
]


@pytest.fixture
def start(tmp_path):
    with ExitStack() as running_processes:

        def start(module, *arguments, **options):
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path} | options
            process = running_processes.enter_context(
                subprocess.Popen([sys.executable, "-m", module, *arguments], text=True, **options)
            )
            running_processes.callback(process.kill)
            return process

        yield start


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def finished(folder):
    return len(list(folder.glob("trials/[!.]*")))


def table_of(process):
    table, notes = process.communicate(timeout=240)
    assert process.returncode == 0, notes
    return table


@pytest.fixture(scope="module")
def local_table(tmp_path_factory):
    return subprocess.check_output(
        [sys.executable, "-m", "plsa_cli", *EVALUATE], cwd=tmp_path_factory.mktemp("run"), text=True
    )


def test_only_what_has_changed_is_run(tmp_path, monkeypatch):
    ran, ratings = [], simulated()
    monkeypatch.setattr(
        cache, "run_trial", lambda trial: ran.append(trial.entry.model) or trials.run_trial(trial)
    )

    def runs(**changes):
        ran.clear()
        plsa.evaluate(out=tmp_path, page=False, **{"dataset": ratings, "models": ["baseline"]} | changes)
        return ran

    assert runs() == ["baseline"]
    assert runs(models={"Renamed": "baseline", "pop": {}}) == ["pop"]
    one_changed = replace(ratings, values=ratings.values - (ratings.users + ratings.items == 9))
    for change in (
        {"dataset": one_changed},
        {"seed": 1},
        {"set": {"user_shrinkage": 1}},
        {"set": {"split.fraction": 0.2}},
    ):
        assert runs(**change) == ["baseline"]
    for file in (tmp_path / "trials").iterdir():
        file.write_bytes(file.read_bytes()[:-300] + bytes(300))
    assert runs() == ["baseline"]
    assert runs() == []
    monkeypatch.setattr(trials, "source_digest", lambda: "other code")
    assert runs() == ["baseline"]


def test_a_run_killed_at_several_points_resumes_to_the_same_table(start, tmp_path, local_table):
    for count in 1, 4, 8:
        process = start("plsa_cli", *EVALUATE, "--out", "run")
        wait_until(lambda count=count: finished(tmp_path / "run") >= count)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert table_of(start("plsa_cli", *EVALUATE, "--out", "run")) == local_table


def test_two_runs_can_share_a_folder(start, local_table):
    both = [start("plsa_cli", *EVALUATE, "--out", "run") for _ in range(2)]
    assert list(map(table_of, both)) == [local_table] * 2


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_stops_a_long_run_without_a_traceback(start, tmp_path, jobs):
    endless = (
        "--model pop --model prior-plsa --set tolerance=0 --set max_iterations=100000 --set restarts=200"
    )
    arguments = f"evaluate --dataset simulated --repeats 2 {endless} --out run --jobs {jobs}".split()
    process = start("plsa_cli", *arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: finished(tmp_path / "run") == 2)
    process.send_signal(signal.SIGINT)
    _, notes = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "Traceback" not in notes


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_a_cluster_gives_the_local_table_also_when_a_worker_is_killed(start, tmp_path, local_table):
    port, elsewhere = str(free_port()), tmp_path / "workers"
    address = f"tcp://127.0.0.1:{port}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": elsewhere}
    elsewhere.mkdir()
    on_loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    start("distributed.cli.dask_scheduler", "--port", port, *on_loopback, **quiet)
    workers = [
        start("distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", "1", *on_loopback, **quiet)
        for _ in range(2)
    ]
    with pytest.importorskip("distributed").Client(address, timeout=60) as client:
        client.wait_for_workers(2, timeout=60)

    assert table_of(start("plsa_cli", *EVALUATE, "--scheduler", address, "--out", "whole")) == local_table
    process = start("plsa_cli", *EVALUATE, "--scheduler", address, "--out", "hurt")
    wait_until(lambda: finished(tmp_path / "hurt") >= 2)
    workers[0].kill()
    assert finished(tmp_path / "hurt") < 24
    assert table_of(process) == local_table

    (tmp_path / "mine.py").write_text(ITEM_MEANS)
    own = "evaluate", "--dataset", "simulated", "--model", "mine:Means"
    assert table_of(start("plsa_cli", *own, "--scheduler", address)) == table_of(
        start("plsa_cli", *own, "--no-page", "--out", "here")
    )

    (tmp_path / "helper.py").write_text("")
    (tmp_path / "mine.py").write_text("import helper\n" + ITEM_MEANS)
    assert (
        "has no module 'helper'" in start("plsa_cli", *own, "--scheduler", address).communicate(timeout=60)[1]
    )
    with pytest.importorskip("distributed").Client(address, timeout=60) as client:
        left = client.run(lambda dask_worker: [name for name in dask_worker.plugins if "plsa" in name])
        assert list(left.values()) == [[]]
        assert not any(client.run(lambda: __import__("importlib.util").util.find_spec("mine")).values())


def test_an_unreachable_scheduler_is_a_clear_error(start):
    process = start("plsa_cli", *EVALUATE, "--scheduler", f"tcp://127.0.0.1:{free_port()}")
    _, notes = process.communicate(timeout=60)
    assert process.returncode == 2
    assert notes.startswith("Error: No Dask scheduler answers at tcp://127.0.0.1:")
