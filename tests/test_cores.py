import itertools
import threading
from concurrent.futures import CancelledError

import pytest
from threadpoolctl import threadpool_info

from plsa_cli import cores, memory


def test_parts_come_back_in_order():
    assert cores.map_parts(lambda part: cores.map_parts(abs, range(-part, 0)), range(4)) == [
        [],
        [1],
        [2, 1],
        [3, 2, 1],
    ]


def test_a_cap_of_one_keeps_work_on_this_thread():
    with cores.capped(1):
        assert set(cores.map_parts(lambda _: threading.get_ident(), range(50))) == {threading.get_ident()}


@pytest.mark.skipif(cores.available() < 2, reason="needs two cores")
@pytest.mark.parametrize("failing", [0, 1])
@pytest.mark.parametrize("run", [cores.map_parts, lambda work, parts: list(cores.map_jobs(work, parts, 2))])
def test_a_failure_is_raised_and_ends_the_work_beside_it(failing, run):
    both_started, cancelled = threading.Barrier(2, timeout=30), threading.Event()

    def work(part):
        both_started.wait()
        if part == failing:
            raise ZeroDivisionError
        try:
            for _ in itertools.repeat(None, 10**7):
                cores.together(lambda *_: None)
        except CancelledError:
            cancelled.set()
            raise

    with pytest.raises(ZeroDivisionError):
        run(work, [0, 1])
    assert cancelled.wait(30)
    # `map_jobs` does not wait for what it abandons, and such a job holds BLAS until it has unwound.
    for thread in threading.enumerate():
        if thread.name.startswith("plsa-job"):
            thread.join(30)
    assert not cores._busy


def test_blas_is_held_to_one_thread_whichever_thread_came_first():
    import scipy.linalg  # noqa: F401 (brings a second BLAS)

    def blas_threads(_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before = blas_threads(0)
    with cores.occupied():
        assert blas_threads(0) == {1}
    assert [threads for _, threads in cores.map_jobs(blas_threads, [0, 1], 2)] == [{1}, {1}]
    assert blas_threads(0) == before


@pytest.mark.parametrize(
    ("groups", "file"),
    [("0::/a/b", "a/memory.max"), ("4:memory:/a/b\n0::/", "memory/a/b/memory.limit_in_bytes")],
)
def test_a_containers_memory_limit_counts(tmp_path, monkeypatch, groups, file):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("1000000\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "own").write_text(groups)
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    assert memory.total.__wrapped__() == 1_000_000
