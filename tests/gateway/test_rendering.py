"""Rendering shares the process with everything else."""

import asyncio
import threading
from contextlib import closing

import pytest

from hermit import threads
from hermit.gateway import rendering
from hermit.orm import run_orm
from hermit.sdk.markup import Markup, TextFormat, render
from hermit.sdk.testing import until
from hermit.threads import run_file_io

LONG = "Some **bold** words.\n\n" * 250


class Watched(Markup):
    """Notes the thread of each style that it writes, and waits there until it is let go."""

    def __init__(self, held=False):
        self.threads, self.go = [], threading.Event()
        self.format = TextFormat(markup=self)
        if not held:
            self.go.set()

    def style(self, style, body):
        self.threads.append(threading.current_thread())
        assert self.go.wait(30)
        return body


@pytest.fixture
def no_slices(monkeypatch):
    """Threads pause at every step, without first using up a slice that an earlier test began."""
    monkeypatch.setattr(rendering, "LONGEST_SLICE", 0)
    monkeypatch.setattr(rendering, "_slice", rendering._Slice())


@pytest.fixture
def held():
    yield (markup := Watched(held=True))
    markup.go.set()


@pytest.fixture(autouse=True)
def rested(monkeypatch):
    monkeypatch.setattr(rendering, "_earned_back_at", 0.0)


async def test_the_loop_renders_short_texts_only_and_only_for_a_while(monkeypatch):
    async def on_loop(call, text):
        await call(text, (markup := Watched()).format)
        return threading.current_thread() in markup.threads

    assert await on_loop(rendering.render, "**Hi**")
    assert not await on_loop(rendering.render, "*a* " * 960)
    assert not await on_loop(rendering.render, LONG)
    assert not await on_loop(rendering.render_first, LONG)
    monkeypatch.setattr(rendering, "_earned_back_at", float("inf"))
    assert not await on_loop(rendering.render, "**Hi**")


async def test_long_texts_delay_no_shorter_one_and_no_file(held):
    long = [asyncio.create_task(rendering.render(LONG, held.format)) for _ in range(50)]
    await until(lambda: held.threads)
    assert await rendering.render(LONG[:2000], TextFormat()) == render(LONG[:2000], TextFormat())
    assert await run_file_io(len, "file") == 4
    for task in long:
        task.cancel()


async def test_a_thread_gives_way_to_a_commit(monkeypatch):
    def wait(futures, seconds, wait=threads.wait):
        waiting.set()
        wait(futures)

    monkeypatch.setattr(threads, "wait", wait)
    markup, waiting, committed = Watched(), threading.Event(), threading.Event()
    with closing(threads.OneThread("store")) as store:
        commit = store.run_urgently(committed.wait, 30)
        task = asyncio.create_task(rendering.render(LONG, markup.format))
        await until(lambda: waiting.is_set() or task.done())
        rendered_meanwhile = len(markup.threads)
        committed.set()
        await commit
    assert await task and rendered_meanwhile == 0


async def test_long_texts_give_way_to_short_ones_that_the_loop_left(held, no_slices, monkeypatch):
    def wait(futures, seconds, wait=rendering.wait):
        waiting.set()
        wait(futures)

    monkeypatch.setattr(rendering, "wait", wait)
    monkeypatch.setattr(rendering, "_earned_back_at", float("inf"))
    markup, waiting = Watched(), threading.Event()
    short = asyncio.create_task(rendering.render("**Hi**", held.format))
    await until(lambda: held.threads)
    long = asyncio.create_task(rendering.render("**Bold**" + "." * 4000, markup.format))
    await until(lambda: waiting.is_set() or long.done())
    rendered_meanwhile = len(markup.threads)
    held.go.set()
    assert await short and await long and rendered_meanwhile == 0


async def test_a_thread_goes_on_only_after_a_pass_of_the_loop(no_slices):
    markup, seen = Watched(), set()
    task = asyncio.create_task(rendering.render("**Bold** " * 20 + "." * 4000, markup.format))
    while not task.done():
        seen.add(len(markup.threads))
        await asyncio.sleep(0)
    assert len(seen) >= 10


async def test_a_text_that_is_no_longer_wanted_is_dropped(held, no_slices):
    task = asyncio.create_task(rendering.render(LONG, held.format))
    await until(lambda: held.threads)
    task.cancel()
    await asyncio.wait([task])
    held.go.set()
    await rendering.render("a" * len(LONG), TextFormat())  # It follows in the same thread.
    assert len(held.threads) == 1


async def test_plugins_that_fill_the_default_pool_delay_no_file_or_query(held):
    stuck = asyncio.gather(*(asyncio.to_thread(held.go.wait) for _ in range(40)))
    await asyncio.sleep(0)
    assert await run_file_io(len, "file") == await run_orm(len, "rows") == 4
    held.go.set()
    await stuck
