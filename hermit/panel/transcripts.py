"""Turns as `parts/exchange.html` shows them, and the trace of one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from agents.models import Turn
from hermit.records.conversations import PICTURES, SOUNDS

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
    joined: list["Exchange"] = field(default_factory=list)
    """The later messages that it carried, which come before its answer."""


def exchanges(turns: Iterable[Turn], longest: int, whole: int | None = None) -> list[Exchange]:
    """Texts are cut at `longest` characters, except those of the turn with the id `whole`."""
    shown: dict[int | None, Exchange] = {}
    for turn in turns:
        end = None if turn.id == whole else longest
        text, reply = turn.text[:end], turn.reply[:end]
        files = [
            file
            | {
                "number": number,
                "is_picture": file["media_type"] in PICTURES,
                "is_sound": file["media_type"] in SOUNDS,
            }
            for number, file in enumerate(turn.stored_files)
        ]
        shortened = len(text) + len(reply) < len(turn.text) + len(turn.reply)
        received, sent = ([f for f in files if f["outgoing"] == way] for way in (False, True))
        exchange = Exchange(turn, text, reply, shortened, received, sent)
        if carrier := shown.get(turn.joined_to):
            carrier.joined.append(exchange)
        else:
            shown[turn.id] = exchange
    return list(shown.values())


def trace(turn: Turn) -> list[dict[str, Any]]:
    """Each step with its title, its tone, and the seconds since the step before."""
    steps: list[dict[str, Any]] = []
    for step in turn.timeline:
        title, tone = _STEPS.get(step["step"], (step["step"].replace("_", " ").capitalize(), ""))
        took = (step["at"] - steps[-1]["at"]).total_seconds() if steps else None
        steps.append(step | {"title": title, "tone": tone, "took": took})
    return steps
