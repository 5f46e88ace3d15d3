"""Discord's messages and slash commands, as Hermit's messages."""

import mimetypes
import re
import time
from dataclasses import dataclass

from channel_plugins.discord.api import Json
from hermit.sdk import Attachment, Group, Message, Remark, Sender, unix_time

SPOKEN = (0, 19)
"""The message types that people write. The others are joins, pins and the like."""
THREADS = (10, 11, 12)

_FORWARD = 1
_MENTION = re.compile(r"<@([!&]?)(\d+)>( ?)")
_EMOJI = re.compile(r"<a?(:\w+:)\d+>")


@dataclass(frozen=True, slots=True)
class Place:
    """A channel or thread in a server. A thread belongs to the group of its channel."""

    group: Group
    thread: bool
    roles: dict[str, str]
    bot_role: str | None


def translate(event: Json, bot_id: str, place: Place | None) -> Message | None:
    if event["author"]["id"] == bot_id or event.get("type", 0) not in SPOKEN:
        return None
    forwarded = [snapshot["message"] for snapshot in event.get("message_snapshots") or ()]
    texts = [_text(event, bot_id, place), *(f"[Forwarded] {_text(m)}" for m in forwarded)]
    files = [file for m in (event, *forwarded) for file in m.get("attachments") or ()]
    is_forward = (event.get("message_reference") or {}).get("type") == _FORWARD
    earlier = None if is_forward else event.get("referenced_message")
    quoted = read_remark(earlier) if earlier else None
    mentioned = (
        any(user["id"] == bot_id for user in event.get("mentions") or ())
        or bool(place and place.bot_role in (event.get("mention_roles") or ()))
        or bool(quoted and quoted.sender.id == bot_id)
    )
    unsupported = (
        "a sticker" if event.get("sticker_items") else "a poll" if event.get("poll") else ""
    )
    text = "\n".join(texts).strip()
    if place and not (text or files or unsupported or mentioned):
        return None
    channel = event["channel_id"]
    return Message(
        id=event["id"],
        session=channel,
        text=text,
        address={"channel": channel, "reply_to": event["id"]} if place else {"channel": channel},
        sender=_sender(event["author"], event.get("member"), "webhook_id" in event),
        group=place.group if place else None,
        mentioned=mentioned,
        thread=bool(place and place.thread),
        quoted=quoted,
        attachments=tuple(map(_attachment, files)),
        unsupported=unsupported,
        sent_at=unix_time(event.get("timestamp")),
    )


def read_command(event: Json, place: Place | None) -> Message:
    data, member = event["data"], event.get("member")
    values = [option["value"] for option in data.get("options") or () if option["type"] == 3]
    files = (data.get("resolved") or {}).get("attachments") or {}
    channel = channel_of(event)
    interaction = {"application": event["application_id"], "token": event["token"]}
    return Message(
        id=event["id"],
        session=channel,
        text=" ".join(values) or f"/{data['name']}",
        address={"channel": channel, "interaction": {**interaction, "at": time.time()}},
        sender=_sender(member["user"] if member else event["user"], member),
        group=place.group if place else None,
        mentioned=True,
        thread=bool(place and place.thread),
        attachments=tuple(map(_attachment, files.values())),
    )


def channel_of(event: Json) -> str:
    channel: str = event.get("channel_id") or event["channel"]["id"]
    return channel


def read_remark(event: Json) -> Remark:
    return Remark(_sender(event["author"], event.get("member")), _text(event))


def _sender(user: Json, member: Json | None, is_webhook: bool = False) -> Sender:
    name = (member or {}).get("nick") or _name(user)
    return Sender(user["id"], name, bool(user.get("bot") or user.get("system") or is_webhook))


def _name(user: Json) -> str:
    return user.get("global_name") or user.get("username") or ""


def _text(event: Json, bot_id: str = "", place: Place | None = None) -> str:
    """Mentions of the bot are dropped, and the others become names."""
    text: str = event.get("content") or ""
    if "<" not in text:
        return text
    users = {user["id"]: _name(user) for user in event.get("mentions") or ()}
    roles, bot_role = (place.roles, place.bot_role) if place else ({}, None)

    def named(mention: re.Match[str]) -> str:
        kind, who, space = mention.groups()
        if who in (bot_id, bot_role):
            return ""
        name = (roles if kind == "&" else users).get(who)
        return f"@{name}{space}" if name else mention[0]

    return _EMOJI.sub(r"\1", _MENTION.sub(named, text))


def _attachment(file: Json) -> Attachment:
    name = file["filename"]
    kind = file.get("content_type") or mimetypes.guess_type(name)[0] or "application/octet-stream"
    return Attachment(
        ref={"url": file["url"]}, name=name, media_type=kind.split(";")[0], size=file.get("size")
    )
