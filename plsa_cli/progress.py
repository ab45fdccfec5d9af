"""Notes and progress bars. Both are silent until a program listens to the `plsa` logger."""

import logging
import threading
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

log = logging.getLogger("plsa")


def track(steps: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Show a bar over work that lasts more than a second, on a terminal only."""
    if not log.isEnabledFor(logging.INFO) or threading.current_thread() is not threading.main_thread():
        return steps
    from tqdm import tqdm

    return tqdm(steps, description, total=total, disable=None, leave=False, delay=1)
