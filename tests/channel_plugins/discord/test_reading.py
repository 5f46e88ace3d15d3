"""Embeds, components, polls and forwards."""

import pytest

from channel_plugins.discord.inbound import read_command, read_remark, translate
from tests.fakes.discord import ANN, GENERAL, SERVER, THREAD, FakeDiscord, person

server = FakeDiscord()

MONITOR = person(7, "Monitor", bot=True)
ALERT = {
    "type": "rich",
    "title": "Disk full",
    "url": "https://a.b",
    "description": "Since <t:86400:R>",
    "fields": [{"name": "Host", "value": "db1"}],
    "image": {"url": "https://a.b/c.png"},
    "footer": {"text": "Grafana"},
}
ALERT_TEXT = (
    "[Embed]\n> [**Disk full**](https://a.b)\n> Since 1970-01-02 00:00 UTC\n> Host: db1\n"
    "> [Image: https://a.b/c.png]\n> Grafana"
)
BUTTON = {"type": 2, "style": 5, "label": "Open", "url": "https://a.b"}
CONTAINER = {
    "type": 17,
    "components": [
        {"type": 9, "components": [{"type": 10, "content": "# Build"}], "accessory": BUTTON},
        {"type": 14},
        {"type": 12, "items": [{"media": {"url": "https://a.b/c.png"}, "description": "Graph"}]},
        {"type": 13, "name": "log.txt", "file": {"url": "https://a.b/log.txt"}},
        {"type": 1, "components": [{"type": 3, "options": [{"label": "A"}, {"label": "B"}]}]},
    ],
}
POLL = {
    "question": {"text": "Tea?"},
    "answers": [
        {"answer_id": 1, "poll_media": {"text": "Yes", "emoji": {"name": "🍵"}}},
        {"answer_id": 2, "poll_media": {"text": "No"}},
    ],
    "results": {"answer_counts": [{"id": 2, "count": 3}]},
}


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ({"embeds": [ALERT]}, ALERT_TEXT),
        ({"embeds": [ALERT], "flags": 4}, ""),
        ({"embeds": [{"type": "article", "title": "News"}]}, "[Link preview]\n> **News**"),
        (
            {"components": [CONTAINER]},
            "# Build\n[Button: [Open](https://a.b)]\n[Image: Graph, https://a.b/c.png]\n"
            "[File: log.txt]\n[Menu: A / B]",
        ),
        ({"components": [{"type": 99}]}, "[Not readable: component 99]"),
        ({"poll": POLL}, "[Poll: Tea? Options: 🍵 Yes / No (votes: 3)]"),
        ({"message_snapshots": [{"message": {"embeds": [ALERT]}}]}, f"[Forwarded] {ALERT_TEXT}"),
        ({"content": "Use </ask:12> by <t:9999999999999>"}, "Use /ask by 9999999999999"),
    ],
)
def test_a_message_and_a_quote_of_it_are_read(content, text):
    event = server.message("", GENERAL, ANN) | content
    assert translate(event, "1", None).text == read_remark(event).text == text


def test_nesting_is_bounded():
    part = BUTTON
    for _ in range(2000):
        part = {"type": 17, "components": [part]}
    event = server.message("", GENERAL, ANN, components=[part])
    assert read_remark(event).text == "[More, nested too deeply to read]"


def test_a_command_names_its_senders_language():
    sender = read_command(server.command("ask", "Hi") | {"locale": "de"}, None).sender
    assert (sender.username, sender.language) == (ANN["username"], "de")


async def test_only_this_servers_channels_are_named(hermit, discord, agent, connect):
    await connect()
    discord.dispatch("CHANNEL_CREATE", {"id": "55", "name": "secret", "guild_id": "56"})
    discord.say(f"{discord.mention} <#{GENERAL}> or <#55>?", GENERAL)
    await hermit.finished()
    assert agent.texts == ["Ann: #general or <#55>?"]


async def test_an_alert_is_context_in_a_reply_and_a_thread(hermit, discord, agent, connect):
    alert = discord.message("", GENERAL, MONITOR, embeds=[ALERT])
    discord.say("", THREAD, type=21, referenced_message=alert)
    discord.say("", THREAD, MONITOR, type=20, components=[CONTAINER])
    await connect()
    discord.say(f"{discord.mention} explain", GENERAL, type=19, referenced_message=alert)
    await hermit.finished()
    discord.say(f"{discord.mention} explain", THREAD)
    await hermit.finished(2)
    assert all("Monitor: [Embed]" in text and "Host: db1" in text for text in agent.texts)
    assert "Monitor: # Build" in agent.texts[1]


@pytest.mark.parametrize("seen", [True, False], ids=["stored", "from history"])
async def test_a_forum_posts_title_is_read_once(hermit, discord, agent, connect, seen):
    opening = discord.message("See title", THREAD) | {"id": THREAD}
    discord.messages[THREAD].append(opening)
    await connect()
    if seen:
        discord.dispatch("MESSAGE_CREATE", opening | {"guild_id": SERVER})
        await hermit.finished()
    discord.say(f"{discord.mention} help", THREAD)
    await hermit.finished(1 + seen)
    [text] = agent.texts
    assert "Ann: # plans\n  See title" in text and text.count("See title") == 1
