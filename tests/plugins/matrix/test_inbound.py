import pytest
from hermit_channel_matrix import files
from hermit_channel_matrix.inbound import is_message, read_remark, translate
from hermit_channel_matrix.rooms import Room

from hermit.sdk import Attachment, Refused
from tests.fakes.matrix import ANN, BOT, ROOM, message
from tests.plugins.matrix.people import in_thread, mention, replying

GROUP = Room(ROOM, "Kitchen", {BOT: "Bot", ANN: "Ann", "@bob:example.org": ""})


def read(body, **content):
    return translate(message(1, body, **content), GROUP, BOT)


@pytest.mark.parametrize(
    ("content", "text", "mentioned"),
    [
        (mention(BOT, "/stop"), "/stop", True),
        (mention(BOT, "!new", "Old name"), "/new", True),
        (mention(BOT.replace("@", "%40"), "hi", "R (2)") | {"m.mentions": {}}, "hi", True),
        (mention("@bob:example.org", "hi", "Bob"), "Bob: hi", False),
        ({"body": f"[Bot](https://matrix.to/#/{BOT}) hi"}, "hi", True),
        ({"body": f"ask {BOT} please"}, "ask please", True),
        ({"body": "Bot, hi"}, "hi", True),
        ({"body": "hi", "m.mentions": {"user_ids": [BOT]}}, "hi", True),
        ({"body": f"{BOT}.uk hi"}, f"{BOT}.uk hi", False),
        ({"body": "Bot is slow"}, "Bot is slow", False),
        ({"body": "@room hi", "m.mentions": {"room": True}}, "@room hi", False),
        ({"body": f"> <{ANN}> {BOT} one\n> two\n\nhi", **replying("$0")}, "hi", False),
        ({"body": "> my own quote\n\nhi", **replying("$0")}, "> my own quote\n\nhi", False),
    ],
)
def test_mentions(content, text, mentioned):
    result = read(**content)
    assert (result.text, result.mentioned) == (text, mentioned)


def test_a_thread_has_its_own_session():
    result = read("hi", **in_thread("$root"))
    assert (result.session, result.thread, result.group.name) == (f"{ROOM}/$root", True, "Kitchen")


def test_a_file_name_is_not_a_caption():
    for more in ({}, {"filename": "a.png"}):
        result = read("a.png", msgtype="m.image", url="mxc://example.org/a", **more)
        assert (result.text, result.attachments[0].name) == ("", "a.png")


def test_a_notice_is_a_bots_and_a_call_cannot_be_read():
    assert read("Done", msgtype="m.notice").sender.is_bot
    assert translate(message(1, "") | {"type": "m.call.invite"}, GROUP, BOT).unsupported == "a call"


def test_the_user_id_is_the_username():
    assert read("hi").sender.username == ANN


def poll(text):
    return {"question": text("Lunch?"), "answers": [text("Yes"), text("No")]}


DRAFT = "org.matrix.msc3381.poll.start"
POLL = "[Poll: Lunch? Options: Yes / No]"
PAGE = {"matched_url": "https://x.test", "og:title": "X", "og:description": "About"}


@pytest.mark.parametrize(
    ("kind", "content", "shown"),
    [
        ("m.sticker", {"body": "A cat", "url": "mxc://a/b"}, "[Sticker: A cat]"),
        ("m.poll.start", {"m.poll": poll(lambda it: {"m.text": [{"body": it}]})}, POLL),
        (DRAFT, {DRAFT: poll(lambda it: {"org.matrix.msc1767.text": it})}, POLL),
        ("m.room.message", {"msgtype": "m.emote", "body": "waves"}, "* Ann waves"),
        (
            "m.room.message",
            {"msgtype": "m.location", "body": "Home", "geo_uri": "geo:1,2"},
            "[Location: Home, geo:1,2]",
        ),
        (
            "m.room.message",
            {"msgtype": "m.text", "body": "See", "com.beeper.linkpreviews": [PAGE, {}, 1]},
            "See\n[Link preview: [X](https://x.test), About]",
        ),
    ],
)
def test_each_kind_is_read_in_a_message_and_in_a_quote(kind, content, shown):
    event = message(1, "") | {"type": kind, "content": content}
    assert translate(event, GROUP, BOT).text == read_remark(event, GROUP).text == shown


def test_a_gallery_brings_its_files_and_its_caption():
    items = [{"itemtype": "m.image", "body": f"{n}.png", "url": f"mxc://a/{n}"} for n in (1, 2)]
    event = message(1, "Compare", msgtype="dm.filament.gallery", itemtypes=items)
    said, quoted = translate(event, GROUP, BOT), read_remark(event, GROUP)
    assert (said.text, quoted.text) == ("Compare", "Compare\n[File: 1.png]\n[File: 2.png]")
    assert [file.ref["url"] for file in said.attachments] == ["mxc://a/1", "mxc://a/2"]
    assert quoted.attachments == said.attachments


def test_a_quoted_file_is_named_below_its_caption():
    event = message(1, "Sea", msgtype="m.image", filename="a.png", url="mxc://a/b")
    assert read_remark(event, GROUP).text == "Sea\n[File: a.png]"


@pytest.mark.parametrize("content", [{}, {"ciphertext": "A"}, {"msgtype": "m.text", "body": [1]}])
def test_what_cannot_be_read_is_not_quoted(content):
    assert read_remark(message(1, "") | {"content": content}, GROUP) is None


@pytest.mark.parametrize(
    ("html", "shown"),
    [
        ('<a href="https://x.test/?a&amp;b">Alert</a>', "[Alert](https://x.test/?a&b)"),
        ("<del>Alert</del>", "~~Alert~~"),
        ("<h3>Down</h3>\n<p>a &lt; <b>b</b><br>\nc</p><hr>", "### Down\n\na < **b**\nc\n\n---"),
        ('<ol start="3"><li>a<ul><li>b</li></ul></li><li>c</li></ol>', "3. a\n   - b\n4. c"),
        ('<pre><code class="language-py">if a:\n  b\n</code></pre>', "```py\nif a:\n  b\n```"),
        ("<blockquote><p>a <code>b</code></p></blockquote>", "> a `b`"),
        ('<img src="mxc://a/b" alt="Graph"><!-- hidden -->', "[Image: Graph]"),
        (
            "<table><caption>T</caption><thead><tr><th>a</th></tr></thead><tr><td>1|2</td></table>",
            "T\n\n| a |\n| --- |\n| 1\\|2 |",
        ),
        ("<mx-reply><blockquote>Earlier</blockquote></mx-reply><i>Now</i>", "*Now*"),
        ("<b>1 < 2</i>", "**1 < 2**"),
        pytest.param("<span>" * 5000 + "Deep", "Deep", id="deep"),
    ],
)
def test_html_that_shows_more_than_the_body_is_read(html, shown):
    assert read("Alert", formatted_body=html).text == shown


def test_markdown_stays_as_it_was_typed():
    assert read("__init__ it", formatted_body="<strong>init</strong> it").text == "__init__ it"


def test_a_mention_is_dropped_from_html_too():
    html = f'<a href="https://matrix.to/#/{BOT}">Bot</a>: read <a href="https://x.test">it</a>'
    result = read("Bot: read it", formatted_body=html)
    assert (result.text, result.mentioned) == ("read [it](https://x.test)", True)


@pytest.mark.parametrize("change", [{"sender": BOT}, {"content": {}}, {"state_key": ""}])
def test_what_is_not_a_message(change):
    assert not is_message(message(1, "hi") | change, BOT)


@pytest.mark.parametrize("url", ["https://example.org/a", "mxc://../..", "mxc://a/b/../c", None])
async def test_a_file_comes_only_from_the_media_store(url):
    with pytest.raises(Refused):
        await anext(files.download(None, Attachment(ref={"url": url, "sealed": None}, name="a")))
