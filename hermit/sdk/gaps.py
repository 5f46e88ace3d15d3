"""Telling the operator about what a channel did not receive."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hermit.sdk.errors import NeedsSetup, RetryLater, StorageError


@contextmanager
def skipping(notice: Callable[[str], None], what: str = "an event") -> Iterator[None]:
    """Around reading one event, so that a malformed one does not block those after it."""
    try:
        yield
    except (NeedsSetup, RetryLater, StorageError):
        raise  # The event is sound, and must come again.
    except Exception as error:
        notice(f"Skipped {what} that could not be read: {error!r:.200}")


def catch_up_from(notice: Callable[[str], None], since: float, days: int) -> float:
    """The Unix time to read from: `since`, unless that is more than `days` ago."""
    if since < (earliest := time.time() - days * 86400):
        span = "a day" if days == 1 else f"{days} days"
        notice(f"Hermit was away for over {span}. Messages older than that are not read.")
    return max(since, earliest)
