"""Finishes a response outside Django, which keeps a thread for as long as a request is open."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse

from hermit.api.common import headers_for
from hermit.errors import Problem, Unavailable
from hermit.gateway.tasks import cancel
from hermit.raw_asgi import Application, Receive, Scope, Send, respond
from hermit.sdk import Response, StorageError

Respond = Callable[[Response], Awaitable[None]]
Rest = Callable[[Respond], Awaitable[None]]

_KEY = "hermit.detached"


def detach(request: HttpRequest, rest: Rest) -> HttpResponse:
    """Return this from a view. `rest` runs on the event loop, until the client leaves."""
    request.scope[_KEY].append(rest)  # type: ignore[attr-defined]
    return HttpResponse()


def with_detaching(django: Any) -> Application:
    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        detached: list[Rest] = []
        answered = False  # It stays so if the client leaves first.

        async def unless_detached(event: Scope) -> None:
            nonlocal answered
            answered = True
            if not detached:
                await send(event)

        await django({**scope, _KEY: detached}, receive, unless_detached)
        if detached and answered:
            await finish(detached[0], receive, send)

    return application


async def finish(rest: Rest, receive: Receive, send: Send) -> None:
    work = asyncio.ensure_future(_run(rest, lambda response: respond(send, response)))
    left = asyncio.ensure_future(receive())
    try:
        await asyncio.wait([work, left], return_when=asyncio.FIRST_COMPLETED)
        if work.done():
            work.result()
    finally:
        await cancel(work, left)


async def _run(rest: Rest, answer: Respond) -> None:
    try:
        await rest(answer)
    except (Problem, StorageError, OperationalError) as error:
        problem = as_problem(error)
        response = Response.json(problem.as_json(), problem.status)
        await answer(replace(response, headers={**response.headers, **headers_for(problem)}))


def as_problem(error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    return Unavailable("The database is not available. Try again.")
