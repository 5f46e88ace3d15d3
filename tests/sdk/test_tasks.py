import asyncio

import pytest

from hermit.sdk import Background, RetryLater, together, wait_for


async def test_a_failure_ends_the_other_parts_and_keeps_its_class():
    ended = []

    async def listen():
        try:
            await asyncio.Future()
        finally:
            ended.append("listen")

    async def beat():
        raise RetryLater("No heartbeat.")

    with pytest.raises(RetryLater):
        await together(listen(), beat())
    assert ended == ["listen"] and not asyncio.current_task().cancelling()


async def test_background_tasks_fail_alone_and_end_with_the_block():
    async def fail():
        raise RetryLater("Closed.")

    async with Background() as tasks:
        waiting = tasks.spawn(asyncio.Event().wait())
        with pytest.raises(RetryLater):
            await tasks.spawn(fail())
        assert not waiting.done()
    assert waiting.cancelled()


async def test_waiting_says_whether_the_event_came_in_time():
    event = asyncio.Event()
    assert not await wait_for(event, 0)
    asyncio.get_running_loop().call_soon(event.set)
    assert await wait_for(event, 60)
