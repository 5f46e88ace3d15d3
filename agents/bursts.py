"""Several messages of one person, as the one text that the agent gets."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from agents.envelope import Envelope

NEARLY_FULL = 0.1
"""Apps cut a paste at a good place short of the limit, and markup makes a part longer."""
PASTE_GAP_SECONDS = 10
BREAK_REACH = 300
"""An app cuts at a line's end if there is one this near the limit."""
NOTED_GAP_SECONDS = 300


class Member(NamedTuple):
    id: int
    text: str
    album: str
    received_at: float
    envelope: Envelope

    @property
    def sent_at(self) -> float:
        return min(self.envelope.sent_at or self.received_at, self.received_at)

    @property
    def is_full(self) -> bool:
        return is_full(self.text, self.envelope.split_at)

    def goes_on_in(self, rest: "Member") -> bool:
        """Whether the two look like parts of one paste."""
        return (
            self.is_full
            and bool(rest.text)
            and not rest.envelope.attachments
            and rest.sent_at - self.sent_at <= PASTE_GAP_SECONDS
        )


def is_full(text: str, limit: int) -> bool:
    """By characters or by UTF-16 units, since platforms count either."""
    least, most = limit * (1 - NEARLY_FULL), limit * (1 + NEARLY_FULL)
    return least / 2 < len(text) <= most and _units(text) >= least


def text_of(members: Sequence[Member]) -> str:
    pieces: list[str] = []
    for before, member in pairwise(members):
        if not pieces and before.text:
            pieces.append(before.text)
        if before.goes_on_in(member):
            pieces += _seam(before, member.text), member.text
        elif pieces:
            pieces += (f"\n{line}" for line in (*_notes(before, member), member.text) if line)
    return "".join(pieces) or members[-1].text


def _notes(before: Member, member: Member) -> list[str]:
    """Quotes and files come ahead of the whole text, so these say where in it they belong."""
    notes, envelope = [], member.envelope
    if (gap := member.sent_at - before.sent_at) >= NOTED_GAP_SECONDS:
        notes.append(f"[{gap / 60:.0f} minutes later]")
    if not (member.album and member.album == before.album):
        if envelope.quoted or envelope.quoted_id:
            notes.append("[As a reply]")
        notes += (f"[Sent here: {file.name}]" for file in envelope.attachments)
    return notes


def _seam(first: Member, rest: str) -> str:
    """The white space that the app dropped where it cut."""
    text, limit = first.text, first.envelope.split_at
    if text[-1].isspace() or rest[0].isspace() or limit in (len(text), _units(text)):
        return ""
    if "\n" in text[-BREAK_REACH:] or text[-1] in ".!?。":
        return "\n"
    # If the next word would have fitted, the cut was inside a word.
    return " " if _units(text) + len(rest.split(maxsplit=1)[0]) >= limit else ""


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
