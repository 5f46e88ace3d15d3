import pytest

from channel_plugins.telegram.inbound import translate
from channel_plugins.telegram.rich import Bot
from hermit.sdk import Remark, Sender
from tests.fakes.telegram import ANN, BOB, FORUM, GROUP, FakeTelegram

POINT = {"latitude": 52.5, "longitude": 13.4}
POLL = {
    "question": "Tea?",
    "description": "At four",
    "options": [
        {"persistent_id": "a", "text": "Yes", "voter_count": 2},
        {"persistent_id": "b", "text": "No", "voter_count": 0},
    ],
}
CHECKLIST = {
    "title": "Trip",
    "tasks": [{"id": 1, "text": "Book", "completion_date": 1}, {"id": 2, "text": "Pack"}],
}
server = FakeTelegram()


def read(text="", **fields):
    update = {"update_id": 1, "message": server.message(text, **fields)}
    return translate(update, Bot(str(server.bot["id"]), "@hermit_test_bot"), {})


@pytest.mark.parametrize(
    ("typed", "text", "mentioned"),
    [
        ("@hermit_test_bot, hello", "hello", True),
        ("😀😀 ask @Hermit_Test_Bot now", "😀😀 ask @Hermit_Test_Bot now", True),
        ("@hermit_test_bot", "", True),
        ("/help@hermit_test_bot me", "/help me", True),
        ("/help", "/help", False),
        ("@hermit_test_bot2 hello", "@hermit_test_bot2 hello", False),
        ("me@hermit_test_bot.example", "me@hermit_test_bot.example", False),
    ],
)
def test_mentions(typed, text, mentioned):
    message = read(typed, chat=GROUP)
    assert (message.text, message.mentioned) == (text, mentioned)


def test_only_entities_mention():
    assert not read("@hermit_test_bot", chat=GROUP, entities=[entity("code", 0, 16)]).mentioned
    by_name = entity("text_mention", 3, 6, user=server.bot)
    assert read("Hi Hermit", chat=GROUP, entities=[by_name]).mentioned
    assert read("@hermit_test_bot look", chat=GROUP, photo=server.photo(b"x")).mentioned


def entity(kind, offset, length, **more):
    return {"type": kind, "offset": offset, "length": length, **more}


@pytest.mark.parametrize("text", ["@hermit_test_bot", "/start@other_bot"])
def test_a_direct_message_is_never_for_someone_else(text):
    assert read(text).text == text


def test_a_hidden_link_is_spelled_out():
    link = entity("text_link", 8, 4, url="https://a.example")
    assert read("😀 Read this!", entities=[link]).text == "😀 Read this (https://a.example)!"


@pytest.mark.parametrize(
    ("typed", "entities", "text"),
    [
        ("😀 a b c", [entity("italic", 5, 1), entity("bold", 3, 4)], "😀 **a *b*** c"),
        ("was 5 now 4", [entity("strikethrough", 4, 1)], "was ~~5~~ now 4"),
        ("run ls", [entity("code", 4, 2)], "run `ls`"),
        ("x = 1", [entity("pre", 0, 5, language="py")], "```py\nx = 1\n```"),
        ("a\nb\nWhy?", [entity("blockquote", 0, 3)], "> a\n> b\n\nWhy?"),
        ("/stop", [entity("code", 0, 5)], "/stop"),
        ("see a.example", [entity("url", 4, 9)], "see a.example"),
        ("abc", [entity("spoiler", 0, 2), entity("x", 1, 9), entity("bold", 7, 1)], "||ab||c"),
        ("abc", [entity("underline", 0, 3)] * 5000, "abc"),
    ],
)
def test_entities_become_markdown(typed, entities, text):
    assert read(typed, entities=entities).text == text


def rich(*blocks, **fields):
    return read(rich_message={"blocks": list(blocks)}, **fields)


def paragraph(*text):
    return {"type": "paragraph", "text": list(text)}


def cell(text, **more):
    return {"align": "left", "valign": "top", "text": text, **more}


RICH_BLOCKS = [
    ({"type": "heading", "size": 2, "text": "Plan"}, "## Plan"),
    (
        paragraph(
            {"type": "bold", "text": ["See ", {"type": "url", "text": "it", "url": "https://a.b"}]},
            {"type": "custom_emoji", "custom_emoji_id": "1", "alternative_text": "👍"},
            {"type": "mathematical_expression", "expression": "x^2"},
            {"type": "email_address", "text": " me", "email_address": "a@b.c"},
        ),
        "**See [it](https://a.b)**👍$x^2$ me (a@b.c)",
    ),
    ({"type": "pre", "text": "ls", "language": "sh"}, "```sh\nls\n```"),
    ({"type": "blockquote", "blocks": [paragraph("Be")], "credit": "Bob"}, "> Be\n> — Bob"),
    ({"type": "details", "summary": "More", "blocks": [paragraph("Here")]}, "More\n\nHere"),
    (
        {
            "type": "list",
            "items": [
                {"label": "3.", "value": 3, "type": "1", "blocks": [paragraph("a")]},
                {"label": "d.", "value": 4, "type": "a", "blocks": [paragraph("b")]},
                {"label": "•", "has_checkbox": True, "blocks": [paragraph("c")]},
            ],
        },
        "3. a\n- d. b\n- [ ] c",
    ),
    (
        {
            "type": "table",
            "caption": {"type": "italic", "text": "Sales"},
            "cells": [
                [cell("Year", colspan=2), cell("Sum")],
                [cell("2026", rowspan=2), cell("Q1"), cell("5")],
                [cell("Q2"), cell("7")],
            ],
        },
        "| Year |  | Sum |\n| --- | --- | --- |\n| 2026 | Q1 | 5 |\n|  | Q2 | 7 |\n\n*Sales*",
    ),
    (
        {"type": "map", "location": POINT, "zoom": 1, "width": 1, "height": 1},
        "[Location: 52.5, 13.4]",
    ),
    (
        {"type": "buttons", "buttons": [{"text": "Open", "url": "https://a.b"}]},
        "[Buttons: [Open](https://a.b)]",
    ),
]


@pytest.mark.parametrize(("block", "text"), RICH_BLOCKS)
def test_a_rich_message_becomes_markdown(block, text):
    message = rich(block)
    assert (message.text, message.unsupported) == (text, "")


def test_an_unknown_block_is_named():
    assert rich({"type": "hologram"}).text == "[Not readable: hologram]"


def test_a_rich_message_brings_its_files():
    photo = {"type": "photo", "photo": server.photo(b"x"), "caption": {"text": "Cat"}}
    message = rich({"type": "collage", "blocks": [photo, photo]})
    assert len(message.attachments) == 2 and message.text.startswith("[File: photo.jpg]\n\nCat")


def test_a_mention_in_a_rich_message_addresses_the_bot():
    mention = {"type": "mention", "text": "@hermit_test_bot", "username": "hermit_test_bot"}
    leading = rich(paragraph(mention, ", hello"), chat=GROUP)
    assert (leading.text, leading.mentioned) == ("hello", True)
    assert rich({"type": "table", "cells": [[cell("Who"), cell(mention)]]}, chat=GROUP).mentioned
    assert not rich(paragraph("@hermit_test_bot"), chat=GROUP).mentioned


def test_nesting_and_merged_cells_are_bounded():
    block, text = paragraph("deep"), "deep"
    for _ in range(2000):
        block, text = {"type": "blockquote", "blocks": [block]}, {"type": "bold", "text": text}
    wide = {"type": "table", "cells": [[cell("a", colspan=10**9), cell("b")]]}
    said = rich(block, paragraph(text), wide).text
    assert said.count("nested too deeply") == 2 and "| b |" in said and len(said) < 600


@pytest.mark.parametrize(
    ("content", "reply", "quoted"),
    [
        ({"rich_message": {"blocks": [paragraph("Disk full")]}}, {}, "Disk full"),
        (
            {"text": "Down", "reply_markup": {"inline_keyboard": [[{"text": "Mute"}]]}},
            {},
            "Down\n[Buttons: Mute]",
        ),
        ({"caption": "Cat", "photo": server.photo(b"x")}, {}, "Cat\n[File: photo.jpg]"),
        ({"story": {}}, {}, "[Not readable: a story]"),
        ({"checklist": CHECKLIST}, {"reply_to_checklist_task_id": 2}, "- [ ] Pack"),
        ({"poll": POLL}, {"reply_to_poll_option_id": "b"}, "No"),
    ],
)
def test_a_quote_is_read_as_a_message_is(content, reply, quoted):
    earlier = server.message(user=BOB, chat=GROUP) | content
    assert read("Why?", chat=GROUP, reply_to_message=earlier, **reply).quoted.text == quoted


@pytest.mark.parametrize(("source", "author"), [(FORUM, BOB), (GROUP, ANN)])
def test_a_quote_from_another_topic_stays_its_authors(source, author):
    origin = {"type": "user", "sender_user": {"id": BOB, "first_name": "Bob"}}
    elsewhere = {"origin": origin, "chat": {"id": source}}
    quoted = read("Why?", chat=FORUM, external_reply=elsewhere, quote={"text": "Two."}).quoted
    assert (quoted.sender.id, quoted.text) == (str(author), "Two.")


def test_the_sender_has_a_username_and_a_language():
    user = {"id": ANN, "first_name": "Ann", "username": "ann", "language_code": "pt-br"}
    sender = read("Hi", **{"from": user}).sender
    assert (sender.username, sender.language) == ("ann", "pt-br")


def test_a_forward_is_not_the_senders_command():
    origin = {"type": "hidden_user", "sender_user_name": "Carol"}
    message = read("@hermit_test_bot /new", chat=GROUP, forward_origin=origin)
    assert message.text == "[Forwarded from Carol]\n@hermit_test_bot /new"
    assert not message.mentioned


def test_a_reply_to_the_bot_addresses_it_and_stays_in_the_group():
    earlier = server.message("Earlier", chat=GROUP) | {"from": server.bot}
    chain = earlier["message_id"]
    message = read("Why?", chat=GROUP, reply_to_message=earlier, message_thread_id=chain)
    assert message.mentioned and message.quoted.text == "Earlier"
    assert (message.session, message.thread) == (str(GROUP), False)


def test_a_chosen_quote_replaces_the_whole_message():
    earlier = server.message("One. Two.", user=BOB, chat=GROUP)
    message = read("Why?", chat=GROUP, reply_to_message=earlier, quote={"text": "Two."})
    assert message.quoted == Remark(Sender(str(BOB), "Bob"), "Two.") and not message.mentioned


@pytest.mark.parametrize("author", [ANN, BOB])
@pytest.mark.parametrize("chosen", [{}, {"quote": {"text": "A word"}}])
def test_a_quoted_file_stays_its_authors(author, chosen):
    earlier = server.message(user=author, chat=GROUP, photo=server.photo(b"x"))
    message = read("And this?", chat=GROUP, reply_to_message=earlier, **chosen)
    assert (len(message.attachments), len(message.quoted.attachments)) == (0, 1)


def test_the_root_of_a_topic_is_no_reply():
    message = read("Hello", chat=FORUM, topic=55)
    assert (message.session, message.thread) == (f"{FORUM}:55", True)
    assert not message.mentioned and message.quoted is None


def test_a_direct_chat_can_have_topics():
    message = read("Hello", topic=9)
    assert (message.session, message.address) == (f"{ANN}:9", {"chat": ANN, "topic": 9})


def test_an_anonymous_admin_speaks_as_the_group():
    placeholder = {"id": 1087968824, "is_bot": True, "first_name": "Group"}
    message = read("Hello", chat=GROUP, sender_chat=server.chats[GROUP], **{"from": placeholder})
    assert message.sender == Sender(str(GROUP), "Team", is_bot=False)
    assert read("Hello", chat=GROUP, **{"from": placeholder}).sender.is_bot


@pytest.mark.parametrize("event", ["new_chat_members", "forum_topic_created", "new_chat_photo"])
def test_service_events_are_ignored(event):
    assert read(chat=GROUP, **{event: [{}]}) is None


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ({"sticker": {"emoji": "👍"}}, "[Sticker: 👍]"),
        ({"sticker": {}}, "[Sticker]"),
        ({"location": POINT}, "[Location: 52.5, 13.4]"),
        (
            {"location": POINT, "venue": {"title": "Zoo", "address": "Main St", "location": POINT}},
            "[Place: Zoo, Main St, at 52.5, 13.4]",
        ),
        ({"contact": {"first_name": "Bob", "phone_number": "+1555"}}, "[Contact: Bob, +1555]"),
        (
            {"poll": {"question": "Tea?", "options": [{"text": "Yes"}, {"text": "No"}]}},
            "[Poll: Tea? Options: Yes / No]",
        ),
        ({"dice": {"emoji": "🎲", "value": 4}}, "[Rolled 🎲: 4]"),
        ({"location": {**POINT, "live_period": 60}}, "[Live location: 52.5, 13.4]"),
        ({"poll": POLL}, "[Poll: Tea? Options: Yes (votes: 2) / No]\nAt four"),
        ({"checklist": CHECKLIST}, "[Checklist: Trip]\n- [x] Book\n- [ ] Pack"),
        ({"game": {"title": "Chess", "description": "Play"}}, "[Game: Chess, Play]"),
        (
            {
                "invoice": {
                    "title": "Tea",
                    "description": "Green",
                    "currency": "EUR",
                    "total_amount": 450,
                }
            },
            "[Invoice: Tea, Green, 450 in the smallest unit of EUR]",
        ),
        ({"giveaway": {"winner_count": 3}}, "[Giveaway: winners: 3]"),
    ],
)
def test_other_content_is_described(content, text):
    assert read(**content).text == text
