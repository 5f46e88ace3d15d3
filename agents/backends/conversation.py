"""A request's conversation, and a model's ways of ending, in forms that several backends need."""

import uuid
from collections.abc import Sequence
from urllib.parse import quote

from agents.wording import say
from hermit.sdk import AgentEvent, Completed, Failed, HistoryEntry, Text

_OPENING = HistoryEntry("user", "[The conversation begins.]")
_EARLY_ENDS = {"length": "the model's length limit", "content_filter": "the model's content filter"}
_NO_ANSWER = "There is no answer, because of {}."
NO_ROOM = Failed(_NO_ANSWER.format(_EARLY_ENDS["length"]))
EMPTY_TWICE = Failed("The model's answer was empty.")
"""From a library that has itself asked again."""


def opaque_id(*parts: object) -> str:
    """The same for the same parts. Many servers insist on a UUID."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, repr(parts)))


def user_first(history: Sequence[HistoryEntry]) -> Sequence[HistoryEntry]:
    """Many models refuse a conversation that the assistant began."""
    return [_OPENING, *history] if history and history[0].role == "assistant" else history


def link(address: str) -> str:
    """For a file given by address: Hermit fetches nothing that an agent names."""
    return f"\n\n<{quote(address, safe='%/:?#[]@!$&()*+,;=')}>\n\n"


def ending(reason: str | None, spoke: bool, completed: Completed) -> list[AgentEvent]:
    """The last events for a model's finish reason. The reader is told of an answer cut short."""
    if reason == "error":
        return [Failed("The model stopped with an error.", retryable=True)]
    if cause := _EARLY_ENDS.get(reason or ""):
        if not spoke:
            return [Failed(_NO_ANSWER.format(cause))]
        notice = say("cut_by_length" if reason == "length" else "cut_by_filter")
        return [Text(f"\n\n{notice}"), completed]
    if reason == "tool_calls" and not spoke:
        return [Failed("The model asked for a tool instead of answering, and none was offered.")]
    return [completed]
