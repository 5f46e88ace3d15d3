from uuid import uuid4

import pytest
from hermit_channel_signal import inbound

from hermit.sdk.testing import until
from tests.fakes.signal import ACCOUNT, ACCOUNT_UUID, PERSON, PERSON_NUMBER, FakeSignal

envelope = FakeSignal().envelope


def translate(envelope, account):
    return inbound.translate(envelope, account, {})


def test_mentions_are_located_in_utf16():
    mentions = [
        {"name": "+15550100102", "number": "+15550100102", "start": 9, "length": 1},
        {"name": ACCOUNT, "number": ACCOUNT, "start": 0, "length": 1},
    ]
    message = translate(envelope("\ufffc 👋 ask \ufffc!", group=True, mentions=mentions), ACCOUNT)
    assert (message.text, message.mentioned) == ("👋 ask @+15550100102!", True)


def test_mentioning_or_quoting_someone_else_does_not_address_the_bot():
    mentions = [{"name": PERSON, "number": None, "uuid": PERSON, "start": 0, "length": 1}]
    quote = {"id": 1, "author": PERSON, "authorNumber": None, "authorUuid": PERSON, "text": "Hm"}
    message = translate(envelope("\ufffc", group=True, mentions=mentions, quote=quote), ACCOUNT)
    assert not message.mentioned
    assert (message.quoted.sender.id, message.quoted.text) == (PERSON, "Hm")


@pytest.mark.parametrize(
    "data", [{"reaction": {"emoji": "👍"}}, {"remoteDelete": {"timestamp": 1}}, {"group": True}]
)
def test_events_without_words_are_passed_over(data):
    assert translate(envelope(None, **data), ACCOUNT) is None


def test_of_the_owners_own_messages_only_note_to_self_is_heard():
    def synced(to):
        sent = {"destinationNumber": to, "message": "Hello"}
        own = {"sourceNumber": ACCOUNT, "sourceUuid": ACCOUNT_UUID, "timestamp": 1}
        return translate(own | {"syncMessage": {"sentMessage": sent}}, ACCOUNT)

    assert synced(ACCOUNT).address == {"to": ACCOUNT_UUID}
    assert synced(PERSON_NUMBER) is None and synced(None) is None
    assert translate(envelope("Echo", sender=ACCOUNT_UUID, number=ACCOUNT), ACCOUNT) is None


def test_view_once_media_is_not_kept():
    photo = {"id": "a.jpg", "contentType": "image/jpeg"}
    message = translate(envelope(None, viewOnce=True, attachments=[photo]), ACCOUNT)
    assert (message.attachments, message.unsupported) == ((), "view-once media")


def test_the_rest_of_a_long_message_is_a_text_file():
    rest = {"id": "a", "contentType": "text/x-signal-plain"}
    [file] = translate(envelope("It begins", attachments=[rest]), ACCOUNT).attachments
    assert file.media_type == "text/plain"


def test_the_time_of_sending_is_the_servers_and_never_the_senders():
    backdated = envelope("Hi") | {"timestamp": 1000, "serverReceivedTimestamp": 1_800_000_000_500}
    assert translate(backdated, ACCOUNT).sent_at == 1_800_000_000.5
    del backdated["serverReceivedTimestamp"]
    assert translate(backdated, ACCOUNT).sent_at is None


def style(name, start, length):
    return {"style": name, "start": start, "length": length}


CARD = {
    "name": {"given": "Cy", "family": "Oh", "middle": None},
    "organization": "Co",
    "phone": [{"value": "+1 650", "type": "MOBILE"}],
    "email": [{"value": "cy@x.test"}],
    "address": [{"street": "1 Lane", "city": "Leeds"}],
}
PAGE = {"url": "https://x.test", "title": "X", "description": "All about it"}
POLL = {"question": "Lunch?", "allowMultiple": False, "options": ["Yes", "No"]}
STYLES = [style("STRIKETHROUGH", 3, 4), style("BOLD", 7, 7), style("MONOSPACE", 11, 3)]


@pytest.mark.parametrize(
    ("text", "data", "shown"),
    [
        (None, {"contacts": [CARD]}, "[Contact: Cy Oh, Co, +1 650, cy@x.test, 1 Lane Leeds]"),
        (None, {"pollCreate": POLL}, "[Poll: Lunch? Options: Yes / No]"),
        (None, {"payment": {"note": "Rent", "receipt": "AA=="}}, "[Payment, not verified: Rent]"),
        ("See", {"previews": [PAGE]}, "See\n[Link preview: [X](https://x.test), All about it]"),
        ("Nice", {"storyContext": {"sentTimestamp": 1}}, "Nice\n[In reply to a story]"),
        (None, {"attachments": [{"id": "a", "caption": "Sea"}]}, "[Caption: Sea]"),
        ("👋 Mon Tue a*b", {"textStyles": STYLES}, "👋 ~~Mon~~ **Tue** **`a*b`**"),
        ("Boo", {"textStyles": [style("SPOILER", 0, 99)]}, "Boo"),
    ],
)
def test_what_a_message_shows(text, data, shown):
    message = translate(envelope(text, **data), ACCOUNT)
    assert (message.text, message.unsupported) == (shown, "")


def test_a_reply_quotes_the_question_as_it_was_written():
    asked = envelope("Why?", group=True, previews=[PAGE], textStyles=[style("BOLD", 0, 3)])
    assert translate(asked, ACCOUNT).address["quote"]["quote_message"] == "Why?"


def test_a_quoted_file_is_named():
    files = [{"contentType": "image/png"}, {"contentType": "text/csv", "filename": "a.csv"}]
    quote = {"id": 1, "authorUuid": PERSON, "text": None, "attachments": files}
    message = translate(envelope("This?", quote=quote), ACCOUNT)
    assert message.quoted.text == "[File: image/png]\n[File: a.csv]"
    assert message.quoted_id == f"{PERSON}:1"


def test_the_bots_own_quoted_answer_is_no_other_bots():
    quote = {"id": 1, "authorNumber": ACCOUNT, "authorUuid": ACCOUNT_UUID, "text": "At noon"}
    assert translate(envelope("Why?", quote=quote), ACCOUNT).quoted.sender.id == ACCOUNT


@pytest.mark.parametrize("number", [PERSON_NUMBER, None])
def test_the_senders_number_is_given_unless_it_is_hidden(number):
    assert translate(envelope("Hi", number=number), ACCOUNT).sender.phone == (number or "")


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A loaded machine must not cost a test its names."""
    monkeypatch.setattr("hermit_channel_signal.people.LOOKUP_SECONDS", 20)


async def mentions_of(channel, signal, *uuids):
    await channel.connect()
    await until(lambda: signal.sockets)
    for uuid in uuids:
        mention = {"name": uuid, "number": None, "uuid": uuid, "start": 4, "length": 1}
        quote = {"id": 1, "authorUuid": uuid, "text": "Hm"}
        await signal.say("Ask \ufffc", group=True, mentions=[mention], quote=quote)
    return await channel.received(len(uuids))


def lookups(signal):
    return sum("/contacts/" in path for _, path in signal.calls)


async def test_people_are_named_after_one_lookup(channel, signal):
    messages = await mentions_of(channel, signal, PERSON, str(uuid4()), PERSON)
    assert [(message.text, message.quoted.sender.name) for message in messages] == [
        ("Ask @Ada King", "Ada King"),
        ("Ask @someone", ""),
        ("Ask @Ada King", "Ada King"),
    ]
    assert lookups(signal) == 1


async def test_a_failed_lookup_costs_only_the_name(channel, signal):
    signal.fail("Failed", 500, path=f"/v1/contacts/{ACCOUNT}")
    [message] = await mentions_of(channel, signal, PERSON)
    assert message.text == "Ask @someone"


async def test_mentioning_only_the_bot_needs_no_lookup(channel, signal):
    await channel.connect()
    await until(lambda: signal.sockets)
    await signal.say("Hi", group=True, mention=True)
    await channel.received()
    assert not lookups(signal)
