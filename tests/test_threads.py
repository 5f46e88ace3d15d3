"""The thread that the store commits in."""

import asyncio
import threading
from contextlib import closing

import pytest

from hermit import threads
from hermit.sdk.testing import until


@pytest.fixture
async def thread():
    with closing(threads.OneThread("test")) as thread:
        yield thread


async def test_calls_run_in_order_and_off_the_loop(thread):
    made = []
    await asyncio.gather(*(thread.run(made.append, number) for number in range(100)))
    assert made == list(range(100))
    assert await thread.run(threading.get_ident) != threading.get_ident()


@pytest.mark.parametrize("way", ["run", "run_urgently"])
async def test_an_error_reaches_its_caller_alone(thread, way):
    failing, after = getattr(thread, way)(int, "x"), thread.run(int, "1")
    with pytest.raises(ValueError, match="invalid literal"):
        await failing
    assert await after == 1
    assert not threads._urgent


async def test_a_call_is_made_though_nobody_waits_for_it(thread, caplog):
    go, made = threading.Event(), []
    thread.run(go.wait, 30)
    thread.run(made.append, "commit").cancel()
    go.set()
    assert await thread.run(made.copy) == ["commit"]
    assert not caplog.records


async def test_a_closed_thread_ends_and_refuses_calls(thread):
    running = await thread.run(threading.current_thread)
    thread.close()
    await until(lambda: not running.is_alive())
    with pytest.raises(RuntimeError, match="has ended"):
        thread.run(int)
