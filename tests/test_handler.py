"""Requests share threads, and nothing else."""

import asyncio
import threading
from contextvars import ContextVar

import pytest
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path

from hermit.handler import Handler
from hermit.sdk.testing import until

LEAVES = {"type": "http.disconnect"}


class Site:
    def __init__(self):
        self.handler, self.view = Handler(), None
        self.urlpatterns = [path("", lambda request: self.view(request))]

    def ask(self):
        """The request's task, what the client says next, and what it was sent."""
        said, sent = asyncio.Queue(), []
        said.put_nowait({"type": "http.request"})

        async def send(event):
            sent.append(event)

        scope = {"type": "http", "method": "GET", "path": "/"}
        return asyncio.create_task(self.handler(scope, said.get, send)), said, sent


@pytest.fixture
def site(settings):
    settings.ROOT_URLCONF = made = Site()
    return made


async def test_a_request_sees_nothing_that_an_earlier_one_set(site):
    actor, seen = ContextVar("actor", default="nobody"), []

    def view(request):
        seen.append(actor.get())
        actor.set("admin")
        return HttpResponse()

    site.view = view
    for _ in range(5):
        await site.ask()[0]
    assert seen == ["nobody"] * 5


async def test_views_that_wait_do_not_hold_up_others(site):
    all_inside = threading.Barrier(60, timeout=20)
    site.view = lambda request: HttpResponse(str(all_inside.wait()))
    requests = [site.ask() for _ in range(all_inside.parties)]
    await asyncio.gather(*(task for task, _, _ in requests))
    assert {sent[0]["status"] for _, _, sent in requests} == {200}


async def test_a_client_that_left_is_sent_nothing(site):
    gone = threading.Event()
    site.view = lambda request: HttpResponse(str(gone.wait(20)))
    task, said, sent = site.ask()
    said.put_nowait(LEAVES)
    await until(said.empty)
    gone.set()
    await task
    assert sent == []


async def test_a_stream_is_closed_when_its_client_leaves(site):
    closed = asyncio.Event()

    async def endless():
        try:
            yield b"first"
            await asyncio.Event().wait()
        finally:
            closed.set()

    site.view = lambda request: StreamingHttpResponse(endless())
    task, said, sent = site.ask()
    await until(lambda: sent and sent[-1].get("body") == b"first")
    said.put_nowait(LEAVES)
    await task
    assert closed.is_set()
