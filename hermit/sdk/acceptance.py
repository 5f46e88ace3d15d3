"""Keeps a send that the platform accepted from being repeated because our own code then failed."""

from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from hermit.sdk.errors import ChannelError, Unreadable

T = TypeVar("T")

_statuses: ContextVar[list[int] | None] = ContextVar("statuses", default=None)


class Accepted(Exception):
    """The platform has the message, though the plugin failed afterwards with the `__cause__`."""


def answered(method: str, status: int) -> None:
    """Called by `Http` as soon as a response begins."""
    if method != "GET" and (statuses := _statuses.get()) is not None:
        statuses.append(status)


@contextmanager
def preparing() -> Iterator[None]:
    """Around the requests of a send that show nothing in the chat yet, such as an upload."""
    token = _statuses.set(None)
    try:
        yield
    finally:
        _statuses.reset(token)


async def watched(send: Awaitable[T]) -> T:
    """Raises `Accepted` if it fails after a 2xx. A plugin that has read the answer is believed."""
    statuses: list[int] = []
    token = _statuses.set(statuses)
    try:
        return await send
    except Exception as error:
        if isinstance(error, Unreadable):
            statuses = statuses[-1:]  # Any earlier answer was read, and led to another request.
        elif isinstance(error, ChannelError):
            raise
        if any(status < 300 for status in statuses):
            raise Accepted from error
        raise
    finally:
        _statuses.reset(token)
