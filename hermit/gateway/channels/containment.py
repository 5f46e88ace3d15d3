"""Whatever a plugin raises reaches the gateway as an ordinary exception."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from hermit.logs import describe
from hermit.sdk import ChannelHandle, Request, Response
from hermit.sdk.routes import Route

T = TypeVar("T")

_OUTBOUND = ("send", "edit", "delete", "draft", "typing", "send_file")
_CALLS = (*_OUTBOUND, "thread_history", "resolve", "check", "stop")


class PluginFault(Exception):
    """In place of what would have ended the process, or silently ended a task."""


async def contained(function: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    try:
        return await function(*arguments)
    except (Exception, GeneratorExit):
        raise
    except BaseException as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError from None
        raise PluginFault(f"The plugin raised {describe(error)}.") from error


def isolated(function: Callable[..., Awaitable[T]], *arguments: Any) -> Coroutine[Any, Any, T]:
    """In a task of its own, so that it cannot cancel the one that supervises it."""
    return contained(lambda: asyncio.create_task(contained(function, *arguments)))


def contained_handle(handle: ChannelHandle) -> ChannelHandle:
    changes: dict[str, Any] = {
        name: partial(contained, method) for name in _CALLS if (method := getattr(handle, name))
    }
    changes["routes"] = {key: partial(_route, route) for key, route in handle.routes.items()}
    if handle.connect:
        changes["connect"] = partial(isolated, handle.connect)
    if handle.set_commands:
        changes["set_commands"] = partial(isolated, handle.set_commands)
    if download := handle.download:
        changes["download"] = lambda attachment: _chunks(partial(download, attachment))
    if stream := handle.stream:
        methods = (stream.start, stream.update, stream.finish)
        changes["stream"] = _Stream(*(partial(contained, method) for method in methods))
    return replace(handle, **changes)


@dataclass(frozen=True)
class _Stream:
    start: Callable[..., Awaitable[Any]]
    update: Callable[..., Awaitable[Any]]
    finish: Callable[..., Awaitable[Any]]


async def _route(route: Route, request: Request) -> Response:
    response = await contained(route, request)
    if isinstance(body := response.body, bytes):
        return response
    return replace(response, body=_chunks(lambda: body))


async def _chunks(begin: Callable[[], AsyncIterator[bytes]]) -> AsyncIterator[bytes]:
    chunks = aiter(begin())
    try:
        while (chunk := await contained(anext, chunks, None)) is not None:
            yield chunk
    finally:
        if close := getattr(chunks, "aclose", None):
            await contained(close)
