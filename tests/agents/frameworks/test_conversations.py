"""Ordinary conversations, through the gateway to each framework's own adapter."""

import pytest

from hermit.gateway.turns import earlier_files
from hermit.sdk import Group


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


async def test_langgraph_hears_words_again_that_have_left_the_history(remote, hermit):
    await remote.start("langgraph-marked")
    await hermit.ok("PATCH", "/api/agents/bot", {"historyTurns": 1})
    for text in ("ok", "two", "ok"):
        await remote.reply(text)
    said = "ok | You said: ok | two | You said: two | ok | You said: ok | recall"
    assert await remote.reply("recall") == said


@pytest.mark.parametrize("file", [("a.txt", "text/plain"), ("a.png", "image/png")])
async def test_files_that_come_and_go_change_no_message_of_langgraph_s(
    remote, attach, monkeypatch, file
):
    await remote.start("langgraph-marked")
    await remote.reply("read", id="first", attachments=attach(*file))
    await remote.reply("this", quoted_id="first")
    await remote.reply("more")
    monkeypatch.setattr(earlier_files, "MOST_CHARACTERS", 0)
    monkeypatch.setattr(earlier_files, "MOST_ANSWERS", 0)
    assert await remote.reply("recall") == (
        "read | You said: read | this | You said: this | more | You said: more | recall"
    )


async def test_a_picture_posted_meanwhile_does_not_spoil_a_yes(remote, attach):
    await remote.start("langgraph-marked")
    team = {"group": Group("team")}
    await remote.reply("delete a", mentioned=True, **team)
    await remote.turn("", user="bob", attachments=attach("a.png", "image/png"), **team)
    assert "deleted a" in await remote.reply("yes", mentioned=True, **team)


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
