import json

import pytest

from channel_plugins.feishu import card_text, inbound
from hermit.sdk import reading
from tests.fakes.feishu import BOB, BOT, GROUP, FakeFeishu

NOON = "1800014400000"
TASK = {"title": "Ship", "content": [[{"tag": "text", "text": "Today"}]]}
STYLED = [
    {"tag": "text", "text": "Mon ", "style": ["lineThrough"]},
    {"tag": "a", "text": "Tue", "href": "https://x.test", "style": ["bold", "underline"]},
]
CODE = {"tag": "code_block", "language": "GO", "text": "a()\n"}


def plain(text):
    return {"tag": "plain_text", "content": text}


@pytest.mark.parametrize(
    ("kind", "content", "shown"),
    [
        (
            "post",
            {"title": "Plan", "content": [STYLED, [{"tag": "hr"}], [CODE]]},
            "# Plan\n~~Mon~~ **[Tue](https://x.test)**\n---\n```go\na()\n```",
        ),
        ("location", {"name": "Sea", "latitude": "1", "longitude": "2"}, "[Location: Sea, 1, 2]"),
        ("vote", {"topic": "Lunch?", "options": ["Yes", "No"]}, "[Poll: Lunch? Options: Yes / No]"),
        (
            "todo",
            {"summary": TASK, "due_time": NOON},
            "[Task: Ship\nToday, due 2027-01-15 12:00 UTC]",
        ),
        ("todo", {"summary": {"title": "Ship"}, "due_time": "0"}, "[Task: Ship]"),
        ("calendar", {"summary": "Sync"}, "[Invitation to an event: Sync]"),
        ("general_calendar", {"end_time": NOON}, "[Event: to 2027-01-15 12:00 UTC]"),
        ("share_calendar_event", {"summary": "Sync"}, "[Event: Sync]"),
        ("video_chat", {"start_time": NOON}, "[Video call: from 2027-01-15 12:00 UTC]"),
        ("hongbao", {"text": "恭喜"}, "[Red packet: 恭喜]"),
        ("folder", {"file_name": "Docs"}, "[Folder, which cannot be opened: Docs]"),
        ("interactive", {"type": "template"}, "[Card]"),
    ],
)
def test_each_kind_is_read(kind, content, shown):
    message = inbound.translate(FakeFeishu().event(content, kind=kind), BOT)
    assert (message.text, message.unsupported) == (shown, "")


def test_an_unknown_kind_is_refused():
    message = inbound.translate(FakeFeishu().event({}, kind="new"), BOT)
    assert (message.text, message.unsupported) == ("", "this kind of message")


TABLE = {
    "tag": "table",
    "columns": [{"name": "h", "display_name": "Host"}, {"name": "n"}, {"name": "s"}],
    "rows": [{"h": "db", "n": 0, "s": [{"text": "Down", "color": "red"}]}],
}
OPEN = {"tag": "button", "text": plain("Open"), "value": {"text": "hidden"}}
COLUMN = {"tag": "column", "elements": [{"tag": "markdown", "content": "**db** is down"}]}
ALERT = {
    "schema": "2.0",
    "config": {"summary": {"content": "hidden"}},
    "body": {
        "elements": [
            {"tag": "column_set", "columns": [COLUMN]},
            TABLE,
            OPEN | {"behaviors": [{"type": "open_url", "default_url": "https://x.test"}]},
        ]
    },
    "header": {"title": plain("Alert"), "template": "red"},
}
ALERT_SHOWN = """Alert
**db** is down
| Host | n | s |
| --- | --- | --- |
| db | 0 | Down |
[Button: [Open](https://x.test)]"""
CHOICE = {"tag": "select_static", "placeholder": plain("Size")}
FIRST_VERSION = {
    "header": {"title": {"tag": "plain_text", "i18n": {"zh_cn": "警报", "en_us": "Alert"}}},
    "i18n_elements": {
        "zh_cn": [
            {"tag": "div", "fields": [{"text": plain("主机")}], "extra": OPEN},
            {"tag": "img", "img_key": "img_1", "alt": plain("图")},
            CHOICE | {"options": [{"text": plain("S"), "value": "s"}, {"text": plain("L")}]},
        ],
        "en_us": [{"tag": "div", "text": plain("Host")}],
    },
}
SUMMARY = {"title": "Alert", "elements": [STYLED, [{"tag": "at", "user_name": "Ann"}]]}


@pytest.mark.parametrize(
    ("card", "shown"),
    [
        (ALERT, ALERT_SHOWN),
        (FIRST_VERSION, "警报\n主机\n[Button: Open]\n[Image: 图]\n[Field: Size, S / L]"),
        (SUMMARY, "Alert\nMon [Tue](https://x.test)\n@Ann"),
        (json.loads('{"elements": [' * 200 + '"Deep"' + "]}" * 200), reading.TOO_DEEP),
    ],
    ids=["second", "first", "summary", "deep"],
)
def test_cards(card, shown):
    assert card_text.read(card) == shown


def test_a_vast_table_is_cut():
    text = card_text.read({"tag": "table", "columns": [{"name": "a"}] * 50, "rows": [{}] * 7000})
    assert text.count("\n") == 202 and text.endswith("[6800 more rows are left out]")


async def received(channel, feishu, event):
    await channel.connect()
    await feishu.emit(event)
    [message] = await channel.received()
    return message


def id_of(event):
    return event["event"]["message"]["message_id"]


async def test_a_card_is_fetched_since_its_event_holds_only_a_notice(channel, feishu):
    event = feishu.event(ALERT, kind="interactive")
    event["event"]["message"]["content"] = json.dumps({"elements": [["请升级至最新版本客户端"]]})
    assert (await received(channel, feishu, event)).text == ALERT_SHOWN


async def test_a_bots_card_is_quoted_as_a_bots(channel, feishu):
    alert = feishu.event(ALERT, GROUP, user="cli_monitor", kind="interactive")
    asked = feishu.event("Why?", GROUP, parent_id=id_of(alert))
    message = await received(channel, feishu, asked)
    assert (message.quoted.text, message.quoted.sender.is_bot) == (ALERT_SHOWN, True)
    assert not message.mentioned


@pytest.mark.parametrize(
    ("kind", "content", "shown"),
    [
        ("share_user", {"user_id": BOB}, "[Contact: 小波]"),
        ("share_chat", {"chat_id": GROUP}, "[Shared group: Team]"),
    ],
)
async def test_what_is_shared_is_named(channel, feishu, kind, content, shown):
    assert (await received(channel, feishu, feishu.event(content, kind=kind))).text == shown


def forward(feishu, **more):
    event = feishu.event({}, kind="merge_forward", **more)
    event["event"]["message"]["content"] = "Merged and Forwarded Message"
    return event


FORWARDED = """[Forwarded messages]
- 小波: One
  Two
- Ann: [Forwarded messages]
  - Ann: [File: a.csv]
- Ann: [A message that cannot be read]"""


@pytest.fixture
def forwarded(feishu):
    outer = forward(feishu, thread_id="omt_1")
    feishu.event("One\nTwo", user=BOB, upper_message_id=id_of(outer))
    inner = forward(feishu, upper_message_id=id_of(outer))
    file = {"file_key": "file_1", "file_name": "a.csv"}
    feishu.event(file, kind="file", upper_message_id=id_of(inner))
    feishu.event({}, kind="location", upper_message_id=id_of(outer))
    return outer


async def test_a_forward_is_read_with_one_call(channel, feishu, forwarded):
    message = await received(channel, feishu, forwarded)
    assert (message.text, message.unsupported, len(feishu.called("get"))) == (FORWARDED, "", 1)


async def test_a_forward_is_read_in_a_quote_and_as_a_threads_root(channel, feishu, forwarded):
    message = await received(channel, feishu, feishu.event("So?", parent_id=id_of(forwarded)))
    address = {"thread": "omt_1", "root": id_of(forwarded), "reply_to": "om_later"}
    [root] = await channel.handle.thread_history(address)
    assert message.quoted.text == root.text == FORWARDED


async def test_a_forward_that_cannot_be_fetched_is_named(channel, feishu, forwarded):
    feishu.fail("get", 230027)
    message = await received(channel, feishu, forwarded)
    assert (message.text, message.unsupported) == ("", "forwarded messages")


async def test_a_long_forward_says_what_is_left_out(channel, feishu):
    event = forward(feishu)
    for _ in range(inbound.MAX_FORWARDED + 3):
        feishu.event("x" * 3000, upper_message_id=id_of(event))
    text = (await received(channel, feishu, event)).text
    assert text.count("[The rest is left out]") == inbound.MAX_FORWARDED
    assert text.endswith("[3 more are left out]") and len(text) < 200_000


async def test_plain_text_is_not_fetched(channel, feishu):
    await received(channel, feishu, feishu.event("Hello"))
    assert not feishu.called("get")
