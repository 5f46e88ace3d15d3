"""What a turn's JSON columns hold."""

import time
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple, NotRequired

import orjson
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from hermit.sdk import Button


@dataclass(slots=True)
class Delay:
    """Of a turn that has found its agent unavailable, or has waited for it."""

    since: float
    failed_at: float | None = None
    """When the agent first failed on this turn, since suspects were last cleared."""
    relapses: int = 0
    """How often it has failed again after the agent answered another."""
    count: int = 0
    """How often it has gone back into its queue."""
    told: bool = False
    """The sender has been told of the delay."""


@dataclass(slots=True)
class Shown:
    """The question that a reply ends with. After its text comes what to type."""

    token: str
    start: int
    end: int
    """Of its text in the reply."""
    is_apart: bool
    """It gets a message of its own, even without buttons."""
    buttons: list[Button]
    way: Literal["", "typed", "buttons", "refused"] = ""
    """The last is for a platform that would not take the buttons."""
    limit: int = 0
    ref: str = ""
    source: str = ""
    """These three are of the message with the buttons."""


@dataclass  # orjson writes one without slots three times as fast
class Progress:
    """How far a turn has got. Unknown keys are passed over: a newer process may write them."""

    sent: int = 0
    """Parts of the text, then files."""
    preview: str = ""
    """The reference of a preview that the first part has yet to replace."""
    native: bool = False
    opening: bool = False
    """A preview may exist although its reference is unknown."""
    skip: int = 0
    """How much of the reply stays in a preview that could not be finished."""
    undelivered: bool = False
    """The reply is the agent's answer, so a retry needs only to send it."""
    refs: list[str] = field(default_factory=list)
    """What the platform calls the parts, by which a later message may quote them."""
    sent_at: float | None = None
    """When the platform took the last part. The turn's end may be stored much later."""
    failing_since: float | None = None
    """Set while the platform does not take the next part."""
    asked: bool = False
    """The agent may have taken the request."""
    used_tool: bool = False
    crashes: bool = False
    """It was given up as the likely cause of crashes."""
    delay: Delay | None = None
    strikes: int = 0
    """Failures since `failing_since` that came after another of the channel's sends succeeded."""
    first_strike_at: float = 0
    unsettled: bool = False
    """An edit of the preview timed out, and could still overwrite a final text there."""
    seen: int = 0
    """How much of the reply the chat shows."""
    question: Shown | None = None


class StoredFile(TypedDict):
    name: str
    media_type: str
    size: int
    path: str
    outgoing: bool
    digest: NotRequired[str]
    quoted_from: NotRequired[str]
    """Who sent it, if it is a copy from a quote or a thread's past."""
    text: NotRequired[str]
    """What was read in it. It is here, so that it goes when the file goes."""
    missing: NotRequired[str]
    """What that text lacks."""
    transcript: NotRequired[str]
    """Kept, since a turn starts hundreds of times in an outage, and each would be paid for."""


class Report(NamedTuple):
    """What the platform has said about one part of the reply."""

    key: str
    text: str
    failed: bool


class Step(NamedTuple):
    """One line of the trace. It is for people: no logic reads it."""

    at: float
    name: str
    detail: str


_adapter = cache(TypeAdapter[Any])


def read_progress(stored: str) -> Progress:
    """Raises `ValueError`, as the others do."""
    return _adapter(Progress).validate_json(stored) if stored else Progress()


def read_files(stored: str) -> list[StoredFile]:
    return _adapter(list[StoredFile]).validate_json(stored) if stored else []


def read_reports(stored: str) -> list[Report]:
    return _adapter(list[Report]).validate_json(stored) if stored else []


def read_trace(stored: str) -> list[Step]:
    lines = ",".join(stored.split("\n")[:-1])
    return sorted(_adapter(list[Step]).validate_json(f"[{lines}]"), key=lambda line: line.at)


def as_json(value: Progress | list[Any]) -> str:
    return orjson.dumps(value, default=list).decode() if value else ""


def step(name: str, detail: str = "", at: float | None = None) -> str:
    """A line to add to a trace."""
    line = (at or time.time(), name, detail)
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE).decode()
