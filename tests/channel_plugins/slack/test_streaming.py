import asyncio

import pytest

from hermit.sdk import Failed
from hermit.sdk.testing import until
from tests.fakes.slack import BOT, GENERAL

pytestmark = pytest.mark.usefixtures("eager_previews", "channel")


async def begin(slack, agent, *steps, channel=GENERAL):
    """The agent shows "Hello", and goes on with `steps` once the returned gate is set."""
    gate = agent.will_pause("Hello", *steps)
    await slack.say(f"<@{BOT}> go", channel=channel)
    await until(lambda: slack.shown() == ["Hello"])
    return gate


async def test_a_thread_gets_one_native_stream_without_pings(slack, hermit, agent):
    more = asyncio.Event()
    (await begin(slack, agent, " all <", more, "!channel> bye")).set()
    await until(lambda: slack.shown() == ["Hello all <"])
    more.set()
    await hermit.finished()
    [message] = slack.posted
    assert message.text == "Hello all <\u200b!channel> bye" and not message.streaming
    assert not slack.called("chat.postMessage") and not slack.called("chat.update")


async def test_a_stream_shows_formulas_and_paths_as_they_are_meant(slack, hermit, agent):
    more, end = asyncio.Event(), asyncio.Event()
    (await begin(slack, agent, r" A $\righ", more, r"tarrow$ C:\a\.b", end, "!")).set()
    await until(lambda: slack.shown() == ["Hello A"])
    more.set()
    await until(lambda: slack.shown() == [r"Hello A → C:\a\\.b"])
    end.set()
    await hermit.finished()
    assert slack.shown() == [r"Hello A → C:\a\\.b!"] and not slack.called("chat.update")


async def test_a_stream_whose_start_came_to_mean_something_else_is_put_right(slack, hermit, agent):
    more, end = asyncio.Event(), asyncio.Event()
    (await begin(slack, agent, " 2*3", more, "*4", end)).set()
    await until(lambda: slack.shown() == ["Hello 2*3"])
    more.set()
    await until(lambda: slack.shown() == ["Hello 2*3*4"])
    end.set()
    await hermit.finished()
    assert slack.shown() == [r"Hello 2\*3\*4"] and not slack.posted[0].streaming


async def test_a_direct_message_is_edited_instead(slack, hermit, agent):
    (await begin(slack, agent, " there", channel="D0ANN")).set()
    [turn] = await hermit.finished()
    assert slack.shown() == ["Hello there"] and not slack.called("chat.startStream")
    assert "Given up" not in str(turn["timeline"])


async def test_a_refused_stream_falls_back_to_edits(slack, hermit, agent):
    slack.fail("chat.startStream", "channel_type_not_supported")
    (await begin(slack, agent, " there")).set()
    await hermit.finished()
    assert slack.shown() == ["Hello there"] and slack.called("chat.update")


async def test_a_stream_that_slack_closed_is_finished_by_an_edit(slack, hermit, agent):
    gate = await begin(slack, agent, " there")
    slack.posted[0].streaming = False
    gate.set()
    await hermit.finished()
    assert slack.shown() == ["Hello there"]


async def test_when_the_edit_fails_too_only_the_rest_is_sent(slack, hermit, agent):
    end = asyncio.Event()
    gate = await begin(slack, agent, " there", end)
    slack.posted[0].streaming = False
    slack.fail("chat.update", "msg_too_long")
    gate.set()
    await until(lambda: slack.called("chat.appendStream"))
    end.set()
    await hermit.finished()
    assert [text.strip() for text in slack.shown()] == ["Hello", "there"]


async def test_an_append_of_unknown_outcome_is_not_doubled(slack, hermit, agent):
    end = asyncio.Event()
    slack.fail("chat.appendStream", "cut")
    (await begin(slack, agent, " there", end, "!")).set()
    await until(lambda: slack.shown() == ["Hello there"])
    end.set()
    await hermit.finished()
    assert slack.shown() == ["Hello there!"] and not slack.posted[0].streaming


async def test_a_long_answer_goes_on_in_the_same_thread(slack, hermit, agent):
    rest = "".join(f"\n\nParagraph {number} of the answer." for number in range(1000))
    (await begin(slack, agent, rest)).set()
    await hermit.finished()
    assert len(slack.posted) == 3 and "\n\n".join(slack.shown()) == "Hello" + rest
    assert len({message.thread for message in slack.posted}) == 1


async def test_a_failed_turn_ends_its_stream(slack, hermit, agent):
    (await begin(slack, agent, Failed("boom"))).set()
    await hermit.finished()
    [message] = slack.posted
    assert message.text.startswith("Sorry") and not message.streaming
