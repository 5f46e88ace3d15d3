"""Turns as `parts/exchange.html` shows them, and the trace of one."""

from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from agents.backends import pictures
from agents.models import Turn
from hermit.records.conversations import PICTURES, SOUNDS
from hermit.sdk import File

INLINE_BYTES = 2 << 20
"""A larger picture in a reply's text is only mentioned."""
_STEPS = {
    "access": ("Access checked", ""),
    "mention": ("Mention rule", ""),
    "started": ("Agent asked", ""),
    "completed": ("Agent finished", ""),
    "sent": ("Delivered", "good"),
    "waiting": ("Waiting", "warn"),
    "retrying": ("Agent asked again", "warn"),
    "interrupted": ("Interrupted", "warn"),
    "file_unread": ("File left out", "warn"),
    "voice": ("Read aloud", ""),
    "voice_unsent": ("Voice left out", "warn"),
    "edit_refused": ("Edit refused", "warn"),
    "quote_withheld": ("Quote left out", "warn"),
    "tool_failed": ("Tool failed", "warn"),
    "send_failed": ("Delivery failed", "warn"),
    "send_refused": ("Delivery refused", "bad"),
    "agent_failed": ("Agent failed", "bad"),
    "failed": ("Failed", "bad"),
    "expired": ("Expired", "bad"),
}


@dataclass
class Exchange:
    turn: Turn
    text: str
    reply: str
    shortened: bool
    received: list[dict[str, Any]]
    sent: list[dict[str, Any]]
    inline: list[str]
    """Addresses of pictures that stayed in the reply, as for a slot. Empty for one not shown."""
    joined: list["Exchange"] = field(default_factory=list)
    """The later messages that it carried, which come before its answer."""


def exchanges(turns: Iterable[Turn], longest: int, whole: int | None = None) -> list[Exchange]:
    """Texts are cut at `longest` characters, except those of the turn with the id `whole`."""
    shown: dict[int | None, Exchange] = {}
    for turn in turns:
        end = None if turn.id == whole else longest
        written, found, _ = pictures.from_markdown(turn.reply)
        text, reply = turn.text[:end], written[:end]
        files = [
            file
            | {
                "number": number,
                "is_picture": file["media_type"] in PICTURES,
                "is_sound": file["media_type"] in SOUNDS,
            }
            for number, file in enumerate(turn.stored_files)
        ]
        shortened = len(text) + len(reply) < len(turn.text) + len(written)
        received, sent = ([f for f in files if f["outgoing"] == way] for way in (False, True))
        exchange = Exchange(turn, text, reply, shortened, received, sent, [*map(_address, found)])
        if carrier := shown.get(turn.joined_to):
            carrier.joined.append(exchange)
        else:
            shown[turn.id] = exchange
    return list(shown.values())


def _address(picture: File) -> str:
    if picture.media_type not in PICTURES or len(picture.data) > INLINE_BYTES:
        return ""
    return f"data:{picture.media_type};base64,{b64encode(picture.data).decode()}"


def trace(turn: Turn) -> list[dict[str, Any]]:
    """Each step with its title, its tone, and the seconds since the step before."""
    steps: list[dict[str, Any]] = []
    for step in turn.timeline:
        title, tone = _STEPS.get(step["step"], (step["step"].replace("_", " ").capitalize(), ""))
        took = (step["at"] - steps[-1]["at"]).total_seconds() if steps else None
        steps.append(step | {"title": title, "tone": tone, "took": took})
    return steps
