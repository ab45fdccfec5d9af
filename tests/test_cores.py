import itertools
import threading

import pytest

from plsa_cli import cores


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
    both_started, ended = threading.Barrier(2, timeout=30), threading.Event()

    def work(part):
        both_started.wait()
        if part == failing:
            raise ZeroDivisionError
        try:
            for _ in itertools.repeat(None, 10**7):
                cores.together(lambda *_: None)
        finally:
            ended.set()

    with pytest.raises(ZeroDivisionError):
        run(work, [0, 1])
    assert ended.wait(5)
