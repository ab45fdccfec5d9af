"""Real processes on a machine that does not help: a full disk, a closed pipe, little memory."""

import os
import resource
import signal
import subprocess
import sys
import time

import pytest

import plsa_cli as plsa
from plsa_cli.data.io.writing import write_csv
from tests.cli.test_experiments import BOMB
from tests.samples import SMALL, simulated

PLSA = [sys.executable, "-m", "plsa_cli"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.plsa"
    plsa.fit("simulated", "baseline").save(path)
    return path


def process(command, folder, limit=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120} | options
    limited = limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1])))
    ran = subprocess.run([*PLSA, *command.split()], cwd=folder, text=True, preexec_fn=limited, **options)
    assert "Traceback" not in ran.stderr
    assert "Exception" not in ran.stderr
    return ran


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("train --dataset simulated --model pop --out m.plsa", "m.plsa"),
        ("split --dataset simulated --out .", "repeat-01/train.csv"),
        ("recommend {model} --out lists.csv", "lists.csv"),
        ("evaluate --dataset simulated --model pop --out .", "table.md"),
    ],
)
def test_a_full_disk_loses_nothing(tmp_path, model, command, file):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    assert process(command.format(model=model), tmp_path).returncode == 0
    before, other = contents(), "--top 9" if "recommend" in command else "--seed 1"
    ran = process(f"{command.format(model=model)} {other}", tmp_path, (resource.RLIMIT_FSIZE, 20_000))
    assert (ran.returncode, "Cannot write" in ran.stderr, "too large" in ran.stderr) == (2, True, True)
    assert "errno" not in ran.stderr
    assert contents() == before
    assert tmp_path / file in before


@pytest.mark.parametrize("command", ["recommend {model}", "describe {model}"])
def test_a_closed_pipe_or_a_full_output(tmp_path, model, command):
    reader, writer = os.pipe()
    os.close(reader)
    assert process(command.format(model=model), tmp_path, stdout=writer).returncode == 141
    os.close(writer)
    if sys.platform == "linux":
        with open("/dev/full", "w") as full:  # noqa: PTH123
            assert "No space left" in process(command.format(model=model), tmp_path, stdout=full).stderr


@pytest.mark.parametrize("command", ["train", "evaluate", "tune", "split"])
def test_a_place_that_cannot_be_written_is_found_before_the_work(run, monkeypatch, command):
    monkeypatch.setattr(os, "access", lambda *_, **__: False)  # The superuser may write anywhere.
    assert "Cannot write" in run(f"{command} --dataset absent.csv --out closed/here", code=2).stderr


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"train --dataset {SMALL} --model plsa --set states=1000000000", "1024"),
        ("evaluate bomb.yaml", "20,000 values"),
        ("describe simulated:users=50000000,items=10000000,ratings=1000000000,communities=256", "GB"),
        (
            "train --dataset simulated:users=900000,ratings=900000 --model plsa --set states=1024 --set restarts=256",
            "GB",
        ),
        ("train --dataset simulated:users=200000,ratings=200000 --model factors --set factors=4096", "emory"),
    ],
)
def test_too_much_is_refused_under_a_cap_on_memory(tmp_path, command, cause):
    (tmp_path / "bomb.yaml").write_text(BOMB)
    ran = process(
        f"{command} --jobs 1" if "train" in command else command, tmp_path, (resource.RLIMIT_AS, 3 << 30)
    )
    assert ran.returncode == 2
    assert cause in ran.stderr or "GB" in ran.stderr


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)])
def test_a_signal_while_reading_leaves_no_copy(tmp_path, sent, code):
    write_csv(simulated(20_000, 2000, 3_000_000).to_frame(), tmp_path / "ratings.csv")
    (tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [*PLSA, "train", "--dataset", "ratings.csv", "--model", "plsa", "--set", "restarts=200"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path / "scratch")},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as training:
        while not list(tmp_path.glob("scratch/*/rows")) and training.poll() is None:
            time.sleep(0.01)
        time.sleep(0.05)
        training.send_signal(sent)
        assert "Traceback" not in training.communicate(timeout=60)[1]
    assert training.returncode == code
    assert not list(tmp_path.glob("scratch/*"))


def test_compiling_is_announced_done_once_and_kept_to_what_is_needed(tmp_path):
    command = f"train --dataset {SMALL} --model baseline"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert ["Compiling" in process(command, tmp_path, env=environment).stderr for _ in range(2)] == [
        True,
        False,
    ]
    cached = list((tmp_path / "cache").rglob("*.nbc"))
    assert {path.name.split(".")[0] for path in cached} == {"layout", "scoring"}
    for path in cached:
        path.write_bytes(b"damaged")
    assert process(command, tmp_path, env=environment).returncode == 0


@pytest.mark.parametrize(
    "environment",
    [
        {"MPLBACKEND": "module://matplotlib_inline.backend_inline"},
        {"MPLBACKEND": "inline"},
        {"MATPLOTLIBRC": "style"},
        {"SLURM_MEM_PER_NODE": "0"},
    ],
)
def test_the_surroundings_do_not_matter(tmp_path, environment):
    (tmp_path / "style").write_text("text.usetex: True\ntext.latex.preamble: \\absent")
    write_csv(simulated().to_frame(), tmp_path / "ratings.csv")
    ran = process(
        "evaluate --dataset ratings.csv --model pop --out .", tmp_path, env=os.environ | environment
    )
    assert ran.returncode == 0
    assert (tmp_path / "ladder.png").exists()


def test_control_codes_do_not_reach_a_terminal(tmp_path):
    (tmp_path / "r.csv").write_text("user,item,rating\nann,\x1b[2Jx,4\nb\x1b[31m,y,2\nann,z,\x1b[1m\n")
    (tmp_path / "t.csv").write_text("item,title\ny,\x1b]0;Y\x07\n")
    assert "\x1b" not in process("train --dataset r.csv", tmp_path).stderr
    process("train --dataset r.csv --missing \x1b[1m --items t.csv --model pop", tmp_path)
    screen, terminal = os.openpty()
    process("recommend model.plsa --user ann --user \x1b[5m", tmp_path, stdout=terminal)
    shown = os.read(screen, 9999)
    assert (b"[2Jx" in shown, b"\x1b" in shown) == (True, False)
    piped = process("recommend model.plsa --user \x1b[5m", tmp_path)
    assert ("\x1b[2Jx" in piped.stdout, "\x1b]0" in piped.stdout, "\x1b" in piped.stderr) == (
        True,
        False,
        False,
    )


def test_version_and_completion(tmp_path):
    assert process("--version", tmp_path).stdout == f"plsa, version {plsa.__version__}\n"
    asked = {"_PLSA_COMPLETE": "bash_complete", "COMP_WORDS": "plsa train --model bay", "COMP_CWORD": "3"}
    assert process("", tmp_path, env=os.environ | asked).stdout == "plain,bayes-factors\n"
