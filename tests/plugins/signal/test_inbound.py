import pytest
from hermit_channel_signal.inbound import translate

from tests.fakes.signal import ACCOUNT, ACCOUNT_UUID, PERSON, PERSON_NUMBER, FakeSignal

envelope = FakeSignal().envelope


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
