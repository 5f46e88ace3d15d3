"""Blocks, attachments and shared messages."""

import pytest

from channel_plugins.slack.content import Reader
from tests.fakes.slack import ANN, BOB, BOT, GENERAL

reader = Reader({BOB: "Bob", GENERAL: "general"}.get)


def plain(text):
    return {"type": "plain_text", "text": text}


def mrkdwn(text):
    return {"type": "mrkdwn", "text": text}


def words(text, **style):
    return {"type": "text", "text": text, "style": style}


def line(*elements, kind="section"):
    return {"type": f"rich_text_{kind}", "elements": list(elements)}


def rich(*parts):
    return {"type": "rich_text", "elements": list(parts)}


def raw(text):
    return {"type": "raw_text", "text": text}


def pasted(*rows):
    return {"fallback": "[no preview available]", "blocks": [{"type": "table", "rows": list(rows)}]}


def share(author, text, **more):
    return {"is_share": True, "author_id": author, "author_name": "Someone", "text": text, **more}


BUTTON = {"type": "button", "text": plain("Open"), "url": "https://a.b"}
CARD = {"type": "card", "title": mrkdwn("Tea"), "body": mrkdwn("Green"), "actions": [BUTTON]}
ALERT = {
    "title": "Disk full",
    "title_link": "https://a.b",
    "text": "97% &amp; rising",
    "fields": [{"title": "Host", "value": "db1"}],
    "fallback": "An alert",
}
ALERT_TEXT = "[Disk full](https://a.b)\n  97% & rising\n  Host: db1"


@pytest.mark.parametrize(
    ("block", "text"),
    [
        ({"type": "header", "text": plain("Deploy")}, "# Deploy"),
        ({"type": "markdown", "text": "a <b> **c**"}, "a <b> **c**"),
        (
            {
                "type": "section",
                "text": mrkdwn(f"<@{BOB}>"),
                "fields": [plain("x")],
                "accessory": BUTTON,
            },
            "@Bob\nx\n[Button: [Open](https://a.b)]",
        ),
        (
            {"type": "context", "elements": [{"type": "image", "alt_text": "Red"}, plain("Now")]},
            "[Image: Red]\nNow",
        ),
        (
            {
                "type": "input",
                "label": plain("Size"),
                "element": {"type": "static_select", "options": [{"text": plain("S")}]},
            },
            "Size\n[Input: S]",
        ),
        ({"type": "carousel", "elements": [CARD]}, "Tea\nGreen\n[Button: [Open](https://a.b)]"),
        (
            {
                "type": "layout",
                "label": "Grid",
                "rows": [{"items": [{"block": {"type": "divider"}}]}],
            },
            "Grid\n---",
        ),
        (
            {"type": "plan", "title": "Plan", "tasks": [{"title": "Look", "status": "complete"}]},
            "Plan\nLook\ncomplete",
        ),
        (
            {
                "type": "data_table",
                "caption": "Stock",
                "rows": [[raw("Tea")], [{"type": "raw_number", "value": 0}]],
            },
            "Stock\n\n| Tea |\n| --- |\n| 0 |",
        ),
        (
            {
                "type": "data_visualization",
                "title": "Use",
                "chart": {"type": "pie", "segments": [{"label": "Disk", "value": 97}]},
            },
            "[Chart: Use]\n\n| Label | Value |\n| --- | --- |\n| Disk | 97 |",
        ),
        (
            rich(
                line(
                    words("Ask ", bold=True),
                    {"type": "user", "user_id": BOB},
                    {"type": "channel", "channel_id": GENERAL},
                    {"type": "emoji", "name": "tea"},
                    {"type": "link", "url": "https://a.b", "text": "here"},
                    {"type": "date", "timestamp": 86400, "format": "{date}"},
                ),
                {**line(line(words("a")), kind="list"), "style": "ordered", "offset": 1},
                {**line(line(words("b", code=True)), kind="list"), "style": "bullet", "indent": 1},
                line(words("ls"), kind="preformatted"),
                line(words("Be"), kind="quote"),
            ),
            "**Ask** @Bob#general:tea:[here](https://a.b)1970-01-02 00:00 UTC\n"
            "2. a\n    - `b`\n```\nls\n```\n> Be",
        ),
        ({"type": "call", "call_id": "R1"}, "[Not readable: call]"),
    ],
)
def test_blocks_become_markdown(block, text):
    assert reader.blocks([block]) == text


def test_nesting_is_bounded():
    block = CARD
    for _ in range(2000):
        block = {"type": "container", "child_blocks": [block]}
    assert reader.blocks([block]) == "[More, nested too deeply to read]"


def test_a_link_preview_is_marked_as_one():
    preview = {"from_url": "https://a.b", "title": "News"}
    assert reader.attachments({"attachments": [preview]}) == "[Link preview]\n> News"


async def test_pasted_cells_are_read_and_a_mention_in_one_counts(slack, channel, hermit, agent):
    owners = [rich(line({"type": "user", "user_id": id})) for id in (BOB, BOT)]
    table = pasted([raw("Lead"), raw("Help")], owners)
    await slack.say(
        "Who?", channel=GENERAL, blocks=[rich(line(words("Who?")))], attachments=[table]
    )
    await hermit.finished()
    assert "Who?\n  \n  | Lead | Help |\n  | --- | --- |\n  | @Bob | @" in agent.texts[0]


async def test_an_alert_is_context_and_no_trigger(slack, channel, hermit, agent):
    monitor = {"user": "U0CI", "bot_id": "B0CI", "username": "Monitor", "channel": GENERAL}
    header = {"type": "header", "text": plain("Firing")}
    root = await slack.say(f"<@{BOT}>", blocks=[header], attachments=[ALERT], **monitor)
    await slack.say(f"<@{BOT}> explain this", channel=GENERAL, thread_ts=root)
    assert [turn["status"] for turn in await hermit.finished(2)] == ["ignored", "answered"]
    assert f"# Firing\n  \n  {ALERT_TEXT}]\nAnn: explain this" in agent.texts[0]


async def test_a_shared_message_is_read_with_its_table_and_files(slack, channel, hermit, agent):
    original = {"message": {"blocks": [rich(line(words("Look", bold=True)))]}}
    file = slack.file("a.png", "image/png", b"PNG")
    more = {"message_blocks": [original], "attachments": [pasted([raw("5")])], "files": [file]}
    await slack.say("", attachments=[share(ANN, "*Look*", **more), share(BOB, "Other words")])
    await hermit.finished()
    for part in ("**Look**", "| 5 |", "[File: a.png]", "by others, left out: 1"):
        assert part in agent.texts[0]
    assert agent.files == [("a.png", "image/png", b"PNG")]


async def test_sharing_does_not_let_a_stranger_in(slack, hermit, agent):
    await hermit.add_agent(access="private")
    await hermit.add_channel("slack", slack.config())
    file = slack.file("stranger.png", "image/png", b"PNG")
    shares = [share(BOB, "stranger", files=[file]), {"is_msg_unfurl": True, "text": "stranger"}]
    root = await slack.say("See this", channel=GENERAL, attachments=shares)
    await hermit.finished()
    await hermit.set_sender(ANN)
    await slack.say(f"<@{BOT}> well?", channel=GENERAL, thread_ts=root, attachments=shares)
    await hermit.finished(2)
    assert "Ann: See this" in agent.texts[0] and "stranger" not in agent.texts[0]
    assert not agent.files


async def test_the_senders_profile_comes_with_the_name(slack, channel, hermit, agent):
    await slack.say("Hi")
    await hermit.finished()
    sender = agent.requests[0].sender
    assert (sender.username, sender.language, sender.phone) == (ANN, "en-GB", "+1555")
    assert len(slack.called("users.info")) == 1
