"""signal-cli's envelopes as messages."""

from base64 import b64encode

from hermit.sdk import Attachment, Group, Message, Remark, Sender, unix_time
from hermit_channel_signal.api import Json

QUOTED_CHARACTERS = 200
_LONG_TEXT = "text/x-signal-plain"
_UNSUPPORTED = {
    "sticker": "a sticker",
    "contacts": "a contact card",
    "payment": "a payment",
    "pollCreate": "a poll",
    "viewOnce": "view-once media",
}


def translate(envelope: Json, account: str) -> Message | None:
    """None for receipts, typing, reactions, edits, group changes and the account's own words."""
    data = _content(envelope, account)
    if not data:
        return None
    mentions = data.get("mentions") or []
    text = _with_names(data.get("message") or "", mentions, account)
    files = [] if data.get("viewOnce") else data.get("attachments") or []
    unsupported = next((what for key, what in _UNSUPPORTED.items() if data.get(key)), "")
    if not (text or mentions or files or unsupported):
        return None

    # The number is hidden by default and can change. The UUID is always the same.
    sender = Sender(
        envelope.get("sourceUuid") or envelope.get("sourceNumber") or envelope["source"],
        envelope.get("sourceName") or envelope.get("sourceNumber") or "",
    )
    quote = data.get("quote") or {}
    answers_us = quote.get("authorNumber") == account
    address: Json = {"to": sender.id}
    group = None
    if info := data.get("groupInfo"):
        address["to"] = "group." + b64encode(info["groupId"].encode()).decode()
        address["quote"] = {
            "quote_timestamp": envelope["timestamp"],
            "quote_author": sender.id,
            "quote_message": text[:QUOTED_CHARACTERS],
        }
        group = Group(address["to"], info.get("groupName") or "")
    return Message(
        id=f"{sender.id}:{envelope['timestamp']}",
        session=address["to"],
        text=text,
        address=address,
        sender=sender,
        group=group,
        mentioned=answers_us or any(mention.get("number") == account for mention in mentions),
        quoted=_remark(quote, account) if quote.get("text") else None,
        attachments=tuple(map(_attachment, files)),
        unsupported=unsupported,
        sent_at=server_time(envelope, "serverReceivedTimestamp"),
    )


def server_time(envelope: Json, key: str) -> float | None:
    """In seconds. The envelope's own `timestamp` is whatever the sender chose."""
    return unix_time(envelope.get(key), 1000) or None


def _content(envelope: Json, account: str) -> Json | None:
    """Of all that the account's other devices send, only Note to Self is meant for the agent."""
    if envelope.get("sourceNumber") != account:
        return envelope.get("dataMessage")
    sent: Json = (envelope.get("syncMessage") or {}).get("sentMessage") or {}
    return sent if sent.get("destinationNumber") == account else None


def _with_names(text: str, mentions: list[Json], account: str) -> str:
    """A mention is a placeholder in the text, located in UTF-16 units. Ours is dropped."""
    if not mentions:
        return text
    units, pieces, position = text.encode("utf-16-le"), [], 0
    for mention in sorted(mentions, key=lambda mention: mention["start"]):
        name = "" if mention.get("number") == account else f"@{mention.get('name') or 'someone'}"
        pieces += [units[position : 2 * mention["start"]], name.encode("utf-16-le")]
        position = 2 * (mention["start"] + mention["length"])
    return b"".join([*pieces, units[position:]]).decode("utf-16-le", "replace").strip()


def _remark(quote: Json, account: str) -> Remark:
    number = quote.get("authorNumber")
    author = quote.get("authorUuid") or number or quote["author"]
    speaker = (
        Sender(author, "Assistant", True) if number == account else Sender(author, number or "")
    )
    return Remark(speaker, _with_names(quote["text"], quote.get("mentions") or [], account))


def _attachment(file: Json) -> Attachment:
    media_type = file.get("contentType") or "application/octet-stream"
    name = file.get("filename") or file["id"]
    if media_type == _LONG_TEXT:
        name, media_type = "whole-message.txt", "text/plain"
    return Attachment(
        ref={"id": file["id"]}, name=name, media_type=media_type, size=file.get("size")
    )
