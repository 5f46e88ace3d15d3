"""The part of a message that is stored encrypted: where to reply, and what came with the text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hermit.sdk import Address, Attachment, Group, Remark, Sender
from hermit.vault import vault

SENDER_FACTS = ("username", "language", "email", "phone")


@dataclass
class Envelope:
    address: Address = field(default_factory=dict)
    group: Group | None = None
    thread: bool = False
    quoted: Remark | None = None
    attachments: tuple[Attachment, ...] = ()
    unsupported: str = ""
    collected: bool = False
    """The caller takes the answer itself, so Hermit sends nothing."""
    quoted_id: str = ""
    awaited: bool = False
    """The caller holds a request open, so the turn fails rather than wait out an outage."""
    about_sender: dict[str, str] = field(default_factory=dict)
    """Those of `SENDER_FACTS` that the platform gave."""
    sent_at: float | None = None
    alone: bool = False
    split_at: int = 0
    """The length at which the platform's apps split a paste."""
    answers: int = 0
    """The turn whose questions it brings the outcome of, if it was not typed."""
    edited_at: float = 0
    files_changed: bool = False
    """By an edit or a deletion, so what an earlier start has downloaded is not to be used."""
    mentioned: bool = False
    prompted: bool = False
    """Nobody in the chat wrote it, so nobody waits for its answer, and it answers no question."""

    @property
    def may_be_joined(self) -> bool:
        return not (self.alone or self.awaited or self.collected)

    def take_files_of(self, joined: Sequence["Envelope"]) -> None:
        self.attachments = tuple(file for each in joined for file in each.attachments)
        self.unsupported = ", ".join(dict.fromkeys(filter(None, (it.unsupported for it in joined))))

    def seal(self) -> bytes:
        return vault().seal(self)

    @classmethod
    def unseal(cls, sealed: bytes) -> "Envelope":
        return cls.read(vault().unseal(sealed))

    @classmethod
    def read(cls, values: dict[str, Any]) -> "Envelope":
        envelope = cls(**values)
        if group := values.get("group"):
            envelope.group = Group(**group)
        if quoted := values.get("quoted"):
            by = Sender(**quoted["sender"])
            envelope.quoted = Remark(by, quoted["text"], _attachments(quoted))
        envelope.attachments = _attachments(values) if envelope.attachments else ()
        return envelope


def _attachments(values: dict[str, Any]) -> tuple[Attachment, ...]:
    return tuple(Attachment(**item) for item in values.get("attachments", ()))
