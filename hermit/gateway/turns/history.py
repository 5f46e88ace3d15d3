"""The conversation so far, as the person saw it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from agents.progress import Progress, read_progress
from agents.states import ANSWERED, FAILED, IGNORED, STOPPED
from agents.store.claims import TurnRow
from agents.store.history import Past
from hermit.gateway.turns import quotes
from hermit.sdk import Completed, Failed, HistoryEntry, ReceivedFile

CHARACTERS = 48_000
CHARACTERS_A_TURN = 2400
"""For an agent with so many turns of history that this comes to more."""
FAILED_IN_A_ROW = 2
"""Older ones go, in case one of them is what the agent fails on."""
NO_ANSWER = "[That got no answer, because of an error.]"


class Attached(NamedTuple):
    """What the agent is given of one message's files."""

    text: str = ""
    """Whole lines, which lead the message."""
    files: Sequence[ReceivedFile] = ()


def takes(turn: TurnRow, progress: Progress, end: Completed | Failed | None) -> bool:
    """Whether a turn that is ending becomes history.

    One that was stopped before anything showed does not, or the agent would take it up again.
    """
    if turn.kind != "message" or turn.status == ANSWERED:
        return turn.status == ANSWERED and turn.kind != "command"
    if turn.status == IGNORED:
        # An agent that chose silence, perhaps to reply later, has still heard the message.
        return isinstance(end, Completed) and bool(turn.text.strip() or turn.context)
    if progress.undelivered:
        return progress.seen > 0
    if turn.status == FAILED and end:
        return isinstance(end, Completed) or is_passing(end)  # the first is an empty answer
    return turn.status == STOPPED and bool(turn.reply)


def is_passing(failure: Failed) -> bool:
    return failure.retryable or failure.unavailable


def recent(turn: TurnRow, turns: int) -> list[Past]:
    """Oldest first, each with as much of its answer as was shown."""
    room, kept = max(CHARACTERS, turns * CHARACTERS_A_TURN), []
    failures, following = 0, turn.text
    for past in turn.past:
        if past.status != ANSWERED:
            past = past._replace(reply=_shown(past))
        if is_answered(past):
            failures = 0
        elif has_failed(past):
            # A thread's past is read anew for each turn, until one is answered.
            past = past._replace(context=quotes.remove(past.context, lambda reply, *_: not reply))
            if past.text and past.text == following and not past.context:
                continue  # it was sent again
            if (failures := failures + 1) > FAILED_IN_A_ROW:
                continue
        room -= len(past.context) + len(past.text) + len(past.reply)
        if room < 0:
            break
        kept.append(past)
        following = past.text
    return kept[::-1]


def _shown(past: Past) -> str:
    with suppress(ValueError):
        if past.delivery and (progress := read_progress(past.delivery)).undelivered:
            return past.reply[: progress.seen]
    return past.reply if past.status == STOPPED else ""


def is_answered(past: Past) -> bool:
    return past.status == ANSWERED and past.kind == "message"


def has_failed(past: Past) -> bool:
    return past.status == FAILED and not past.reply


def reached_agent(past: Past) -> bool:
    return bool(past.reply) or (past.status == IGNORED and past.starts > 0)


def since_last_answer(past: Sequence[Past]) -> Sequence[Past]:
    for position in reversed(range(len(past))):
        if is_answered(past[position]):
            return past[position + 1 :]
    return past


def entries(
    past: Sequence[Past], in_group: bool, attached: Mapping[int, Attached]
) -> tuple[list[HistoryEntry], int]:
    """With alternating roles; and the position from which the agent has not seen them."""
    found: list[HistoryEntry] = []
    seen = 0
    for turn in past:
        if turn.text or turn.context:
            said = user_text(turn.sender_name, turn.context, turn.text, in_group)
            if has_failed(turn):
                said = f"{said}\n{NO_ANSWER}"
            add_message(found, said, attached.get(turn.id))
        if reply := turn.reply:
            if found and found[-1].role == "assistant":
                reply = f"{found.pop().text}\n\n{reply}"
            found.append(HistoryEntry("assistant", reply))
            seen = len(found) if is_answered(turn) else min(seen, len(found) - 1)
    return found, seen


def add_message(found: list[HistoryEntry], said: str, attached: Attached | None) -> None:
    files: Sequence[ReceivedFile] = ()
    if attached:
        said, files = attached.text + said, attached.files
    if found and found[-1].role == "user":
        last = found.pop()
        said, files = f"{last.text}\n{said}", (*last.files, *files)
    found.append(HistoryEntry("user", said, files))


def user_text(name: str, context: str, text: str, in_group: bool) -> str:
    said = f"{name or 'Someone'}: {indented(text)}" if in_group else text
    return f"{context}\n{said}".strip() if context else said


def indented(text: str) -> str:
    """So that nobody can pass a line off as another speaker's."""
    return "\n  ".join(text.splitlines())
