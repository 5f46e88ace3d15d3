"""Bounds the work that rendering does, and lets its caller pause it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

STEPS_PER_CHARACTER = 8
MAX_STEPS = 600_000
"""It bounds memory too, since each token is a step."""

pause: ContextVar[Callable[[], None]] = ContextVar("pause", default=lambda: None)
"""Called at each step. It may wait, or raise to end the rendering."""


@contextmanager
def pausing(at_each_step: Callable[[], None]) -> Iterator[None]:
    before = pause.set(at_each_step)
    try:
        yield
    finally:
        pause.reset(before)


class TooCostly(Exception):
    """The markup costs out of all proportion to the text, so the text goes as it was written."""


class Effort:
    """What is left for parsing one text."""

    def __init__(self, length: int) -> None:
        self._left = min(1000 + STEPS_PER_CHARACTER * length, MAX_STEPS)
        self._pause = pause.get()

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise TooCostly
        self._pause()
