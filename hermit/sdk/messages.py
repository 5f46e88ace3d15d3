"""Messages on their way in from a platform, and out to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Literal

import orjson

from hermit.sdk.buttons import Button, Rated
from hermit.sdk.people import Group, Sender

Address = Mapping[str, Any]
"""Where a reply goes, as JSON values of the plugin's choosing. Stored encrypted."""
_ID, _LABEL, _TIME = str | int, str | int | None, float | int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Attachment:
    """A file still on the platform. `ref` holds what the handle's `download` needs."""

    ref: Mapping[str, Any]
    name: str
    media_type: str = "application/octet-stream"
    size: int | None = None


@dataclass(frozen=True, slots=True)
class Remark:
    """Something said earlier. It reaches the agent only if its sender may be heard."""

    sender: Sender
    text: str
    attachments: tuple[Attachment, ...] = field(default=(), compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    id: str
    """The same on every redelivery, and unique for this bot account."""
    session: str
    """Names the conversation within this channel: a chat, or a thread in it."""
    alias: str = ""
    """What edits and deletions call it within its session, if they cannot give its `id`."""
    text: str = ""
    address: Address = field(default_factory=dict)
    sender: Sender | None = None
    """With no sender, the plugin vouches for the message and access rules do not apply."""
    group: Group | None = None
    """None in a direct chat."""
    mentioned: bool = False
    """In a group: it mentions the bot, or replies to it."""
    thread: bool = False
    """In a group: `session` is a thread or topic."""
    needs_mention: bool = False
    """In a thread: answer only mentions, even where the bot is alone with one person."""
    quoted: Remark | None = None
    quoted_id: str = ""
    """If the platform only names what is quoted: its `Message.id`, or the ref that `send` gave."""
    attachments: tuple[Attachment, ...] = ()
    album: str = ""
    """Messages that share an album are joined into one turn."""
    alone: bool = False
    """The platform waits for an answer to this very message, so it is joined with no other."""
    unsupported: str = ""
    """Content that cannot be passed on, such as "a sticker". The sender is told so."""
    ignored_because: str = ""
    """Keeps it with this reason, and does nothing else: no answer, notice, command or context."""
    sent_at: float | None = None
    """The platform's time of sending, in Unix seconds. Without it, a backlog counts as a flood."""

    def __post_init__(self) -> None:
        # Raised while translating, it costs this event; raised while storing, its whole batch.
        for text in (self.text, self.quoted and self.quoted.text):
            if not isinstance(text or "", str):
                raise TypeError(f"A message's text must be a string, not {type(text).__name__}.")
        _check_kinds(self)


def _check_kinds(message: Message) -> None:
    parties = [party for party in (message.sender, message.group) if party]
    for id in (message.id, *[party.id for party in parties]):
        if not isinstance(id, _ID) or id == "":
            raise TypeError("A message, its sender and its group each need an id.")
    if not isinstance(message.sent_at, _TIME):
        raise TypeError("A message's time of sending must be a number.")
    parties += [message.quoted.sender] if message.quoted else []
    labels: list[object] = [message.session, message.alias, message.album, message.quoted_id]
    labels.append(message.ignored_because)
    for party in parties:
        labels += party.id, party.name
    kept: list[object] = [dict(message.address), message.unsupported]
    for file in (*message.attachments, *(message.quoted.attachments if message.quoted else ())):
        if not isinstance(file.media_type, str) or not isinstance(file.size, int | None):
            raise TypeError("A file's media type must be a string, and its size a whole number.")
        labels.append(file.name)
        kept.append([[file.ref, file.media_type, file.size]])
    if not all(map(isinstance, labels, repeat(_LABEL))):
        raise TypeError("Names and ids must be strings.")
    orjson.dumps([[kept]])  # as deep as it is stored; raises a TypeError for what cannot be


@dataclass(frozen=True, slots=True, kw_only=True)
class Edited:
    """A message has changed. It counts only while that message waits for the agent."""

    id: str
    """The original's `Message.id`; or, with `session`, its `alias`."""
    session: str = ""
    sender_id: str
    """Who made the edit. Only the message's own sender can."""
    text: str
    attachments: tuple[Attachment, ...] | None = None
    """None leaves them as they are."""
    at: float | None = None
    """The platform's time of the edit, in Unix seconds, so that an older one undoes no newer."""

    def __post_init__(self) -> None:
        if not (isinstance(self.text, str) and isinstance(self.sender_id, str | int)):
            raise TypeError("An edit needs its text as a string, and its sender's id.")
        files = self.attachments or ()
        Message(id=self.id, session=self.session, attachments=files, sent_at=self.at)

    @classmethod
    def of(cls, message: Message, at: float | None = None) -> "Edited":
        """For a platform that sends the whole message again."""
        return cls(
            id=message.alias or message.id,
            session=message.session if message.alias else "",
            sender_id=message.sender.id if message.sender else "",
            text=message.text or "",
            attachments=message.attachments,
            at=at,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Deleted:
    """A message is gone from the chat. If it still waits, it never reaches the agent."""

    id: str
    session: str = ""
    """As in `Edited`."""
    sender_id: str | None = None
    """Who asks for it, if the platform has not checked that they may. Only its sender can."""

    def __post_init__(self) -> None:
        sender = None if self.sender_id is None else Sender(self.sender_id)
        Message(id=self.id, session=self.session, sender=sender)


Incoming = Message | Edited | Deleted | Rated


@dataclass(frozen=True, slots=True)
class Destination:
    """Where a message that Hermit sends first goes."""

    session: str
    address: Address


@dataclass(slots=True)
class ToolCall:
    """Hermit keeps `status` current, so a call from a preview tells its outcome in `finish`."""

    name: str
    id: str = ""
    """The agent's own, if it gives one."""
    status: Literal["running", "done", "failed"] = "running"


@dataclass(slots=True, kw_only=True)
class Outgoing:
    """One platform message. It fits the handle's text limit."""

    address: Address
    text: str
    """In the handle's markup, or plain text when `formatted` is false."""
    source: str
    """The Markdown that `text` was rendered from."""
    key: str
    """An idempotency key of at most 25 letters, digits and dashes; the same on every retry."""
    formatted: bool = True
    index: int = 0
    """Its position among the parts of the reply."""
    preview: bool = False
    buttons: tuple[Button, ...] | None = None
    """Only if the handle has `buttons`. In an edit, an empty tuple takes them away."""
    ends_answer: bool = False
    """It is the last text of an agent's answer, and so the place for feedback buttons."""
    tools: tuple[ToolCall, ...] = ()
    """In a stream's previews, with `streams_tools`: the calls so far. The text may be empty."""


@dataclass(frozen=True, slots=True, kw_only=True)
class OutgoingFile:
    address: Address
    name: str
    media_type: str
    data: bytes
    key: str
