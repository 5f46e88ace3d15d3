"""Ordinary conversations, through the gateway to each framework's own adapter."""

import pytest

from hermit.gateway.turns import prompt


async def test_fasta2a_answers_and_keeps_its_context(remote):
    await remote.start("fasta2a")
    assert await remote.reply("hi") == "You said: hi"
    assert await remote.reply("again") == "You said: hi | again"


async def test_langgraph_sees_each_message_once(remote, attach):
    await remote.start("langgraph-marked")
    await remote.reply("one")
    await remote.reply("look", attachments=attach("a.png", "image/png"))
    for text in ("one", "delete a", "yes"):
        await remote.reply(text)
    assert (await remote.reply("recall")).split(" | ") == [
        *("one", "You said: one", "look", "You said: look", "one", "You said: one"),
        *("delete a", "deleted a", "Result: deleted a", "recall"),
    ]


async def test_langgraph_hears_words_again_that_have_left_the_history(remote, monkeypatch):
    monkeypatch.setattr(prompt, "HISTORY_CHARACTERS", 20)
    await remote.start("langgraph-marked")
    for text in ("ok", "two", "ok"):
        await remote.reply(text)
    said = "ok | You said: ok | two | You said: two | ok | You said: ok | recall"
    assert await remote.reply("recall") == said


async def test_langgraph_is_given_the_history_of_a_thread_that_it_forgot(remote):
    await remote.start("langgraph-marked")
    await remote.reply("one")
    await remote.call("POST", "forget")
    assert await remote.reply("recall") == "one | You said: one | recall"


@pytest.mark.parametrize("name", ["langgraph-marked", "pydantic"])
async def test_a_tool_s_picture_is_sent(remote, sent_files, name):
    await remote.start(name)
    assert await remote.reply("draw") == "Here it is."
    assert sent_files == [("picture.png", "image/png", b"\x89PNG\xfb\xff\xfe")]
