"""Notes and progress bars. Both are silent until a program listens to the `plsa` logger."""

import logging
import re
import threading
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

log = logging.getLogger("plsa")


def printable(text: str) -> str:
    """On one line, with no control codes for a terminal to obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def _without_control_codes(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), None
    return True


log.addFilter(_without_control_codes)


def track(steps: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Show a bar over work that lasts more than a second, on a terminal only."""
    if not log.isEnabledFor(logging.INFO) or threading.current_thread() is not threading.main_thread():
        return steps
    from tqdm import tqdm

    return tqdm(steps, description, total=total, disable=None, leave=False, delay=1)
