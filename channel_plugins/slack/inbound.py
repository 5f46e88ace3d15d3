"""Slack's events as Hermit's messages."""

import re
from collections.abc import Callable

from channel_plugins.slack.api import Json
from channel_plugins.slack.markup import readable
from hermit.sdk import Attachment, Group, Message, Remark, Sender, unix_time

NameOf = Callable[[str], str]

MAX_NAMED = 10
_SPOKEN = (None, "file_share", "thread_broadcast", "me_message", "bot_message")
_SLACKBOT = "USLACKBOT"
_NAMED = re.compile(r"<[@#](\w+)\|?>")
_COMMANDS = {"!stop": "/stop", "!new": "/new"}


def is_spoken(event: Json) -> bool:
    """False for joins, renames, edits, deletions and the like."""
    return event.get("type") in ("message", "app_mention") and event.get("subtype") in _SPOKEN


def ids_in(event: Json, bot: str) -> set[str]:
    """The people and channels whose names a translation uses."""
    ids = [event.get("user"), *_NAMED.findall(str(event.get("text")))[:MAX_NAMED]]
    if not _is_direct(event):
        ids.append(event.get("channel"))
    return {id for id in ids if isinstance(id, str) and id not in ("", bot)}


def translate(event: Json, team: str | None, bot: str, name_of: NameOf) -> Message:
    channel, ts, root = event["channel"], event["ts"], event.get("thread_ts")
    said, direct = read_remark(event, bot, name_of), _is_direct(event)
    mentioned = (
        event["type"] == "app_mention"
        or re.search(_mention(bot), event.get("text") or "") is not None
        or event.get("parent_user_id") == bot
    )
    if root in (None, ts):  # In history, a thread's root names itself.
        root = ts if mentioned and not direct else None
    return Message(
        # A mention arrives as `message` and as `app_mention`, which share only these.
        id=f"{channel}:{ts}",
        session=f"{channel}:{root}" if root else channel,
        text=_COMMANDS.get(said.text.lower(), said.text),
        address={
            "channel": channel,
            "thread_ts": root,
            "ts": ts,
            "user": said.sender.id,
            "team": event.get("user_team") or event.get("team") or team,
        },
        sender=said.sender,
        group=None if direct else Group(channel, (name := name_of(channel)) and f"#{name}"),
        mentioned=mentioned,
        thread=bool(root),
        quoted=_shared(event, name_of),
        attachments=tuple(map(_attachment, event.get("files") or ())),
        sent_at=unix_time(ts),
    )


def read_remark(event: Json, bot: str, name_of: NameOf) -> Remark:
    id = event.get("user") or event["bot_id"]
    app = (event.get("bot_profile") or {}).get("name") or event.get("username") or ""
    sender = Sender(id, name_of(id) or app, is_bot=bool(event.get("bot_id")) or id == _SLACKBOT)
    text = (event.get("text") or "").strip()
    # Only as a form of address: within a sentence, the mention is one of its words.
    text = re.sub(rf"^{_mention(bot)}[,:]?|{_mention(bot)}$", "", text)
    return Remark(sender, readable(text, name_of).strip())


def _mention(bot: str) -> str:
    return rf"<@{re.escape(bot)}(?:\|[^<>]*)?>"


def _is_direct(event: Json) -> bool:
    return event.get("channel_type") == "im" or str(event.get("channel")).startswith("D")


def _shared(event: Json, name_of: NameOf) -> Remark | None:
    """A message that was forwarded or linked to."""
    for item in event.get("attachments") or ():
        if item.get("author_id") and item.get("text"):
            author = Sender(item["author_id"], item.get("author_name") or "")
            return Remark(author, readable(item["text"], name_of))
    return None


def _attachment(file: Json) -> Attachment:
    return Attachment(
        ref={"id": file["id"], "url": file.get("url_private_download") or file.get("url_private")},
        name=file.get("name") or file.get("title") or file["id"],
        media_type=file.get("mimetype") or "application/octet-stream",
        size=file.get("size"),
    )
