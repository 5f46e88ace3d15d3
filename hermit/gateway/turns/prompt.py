"""What the agent is asked: the message, what came with it, and the conversation so far."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from agents.progress import StoredFile
from agents.store.claims import TurnRow
from agents.store.history import Past
from hermit.gateway.answer import Answer
from hermit.gateway.channels.pool import RunningAgent
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.claim import Claim
from hermit.gateway.room import Room
from hermit.gateway.turns import earlier_files, history, memory, remarks
from hermit.gateway.turns.downloads import Downloads
from hermit.gateway.turns.earlier_files import View
from hermit.gateway.turns.history import Attached
from hermit.logs import describe
from hermit.sdk import AgentRequest, Completed, Failed, HistoryEntry, Http, ReceivedFile, Sender
from hermit.text import literal, storable

_NOTHING = Attached()


class Prompt(NamedTuple):
    request: AgentRequest
    lighter: Callable[[Failed], AgentRequest | None] | None
    """The same without earlier files and questions that failed, if those may be the cause."""
    failed: list[int]
    """The turns of those questions."""

    def blames_failed(self, end: Completed | Failed | None, was_lighter: bool) -> bool:
        """Whether they must leave the history, so that they fail no more turns."""
        if was_lighter:
            return bool(self.failed) and isinstance(end, Completed)
        return bool(self.failed) and isinstance(end, Failed) and not history.is_passing(end)


class NothingToAsk(Exception):
    def __init__(self, reason: str, notice: str = "", passing: str = "") -> None:
        self.reason = reason
        self.notice = notice
        self.passing = passing
        """The fault behind it, if that may pass."""


async def prepare(
    claim: Claim, agent: RunningAgent, answer: Answer, http: Http, room: Room
) -> Prompt:
    turn, envelope = claim.turn, claim.envelope
    channel, handle = await claim.channel()
    remembered = memory.load(turn)
    past = history.recent(turn, agent.row.history_turns)
    keeps = agent.backend and agent.backend.keeps_history
    remembers = bool(keeps and keeps(agent.config, remembered))
    if _is_text_alone(claim, past):
        turn.context, view = "", View(past, _NOTHING)
    else:
        downloads = Downloads(claim, agent, handle, http, room)
        view = await earlier_files.view(
            downloads, past, await _fetch(downloads, channel), remembers
        )
    text, files, entries, unseen = _conversation(turn, view.past, view.earlier, view.own)
    sender = Sender(turn.sender_id, turn.sender_name, False, **envelope.about_sender)
    request = AgentRequest(
        session=f"{turn.session}@{turn.channel_id}.{turn.conversation_id}.{turn.since}",
        turn_id=claim.key("t"),
        text=text,
        files=files,
        history=entries,
        unseen=unseen,
        sender=sender if turn.sender_id else None,
        sent_at=min(envelope.sent_at or turn.received_at, turn.received_at),
        group=envelope.group,
        agent_id=turn.agent_id,
        channel_id=turn.channel_id,
        channel_type=channel.row.channel_type,
        reply_to=turn.session,
        memory=remembered,
        said=turn.text,
        came_with_files=bool(envelope.attachments),
        checkpoint=partial(memory.checkpoint, claim, answer, remembered),
        note=lambda text: claim.note("note", describe(text)),
        replies_to=partial(memory.replies_to, claim),
    )
    unanswered = history.since_last_answer(view.past)
    failed = [each.id for each in unanswered if history.has_failed(each)]
    sent = unanswered if remembers else view.past
    has_files = bool(view.names) and any(each.id in view.names for each in sent)
    if not (failed or has_files):
        return Prompt(request, None, failed)

    def lighter(failure: Failed) -> AgentRequest | None:
        if not (has_files or history.is_passing(failure)):
            return None
        rest = [each for each in view.past if each.id not in failed]
        text, files, entries, unseen = _conversation(turn, rest, view.without_earlier(), view.own)
        return replace(request, text=text, files=files, history=entries, unseen=unseen)

    return Prompt(request, lighter, failed)


def _is_text_alone(claim: Claim, past: Sequence[Past]) -> bool:
    """Then `_fetch` and `earlier_files.view` would find nothing. Skipping them saves 2% of CPU."""
    for each in claim.envelopes:
        if each.quoted or each.quoted_id:
            return False
    for turn in past:
        if turn.has_files or turn.envelope:
            return False
    own = claim.envelope
    return bool(claim.turn.text.strip()) and not (own.attachments or own.unsupported or own.thread)


async def _fetch(downloads: Downloads, channel: RunningChannel) -> list[StoredFile]:
    """The files of the message and of what it refers to. Sets the turn's context."""
    claim = downloads.claim
    turn, envelope = claim.turn, claim.envelope
    quotes = await remarks.quoted_in(claim, channel)
    fetched = await downloads.fetch(claim, envelope.attachments)
    if not (turn.text.strip() or fetched.files or fetched.transcripts or envelope.answers):
        unread = [envelope.unsupported] if envelope.unsupported else []
        unread += [f"the file {name}" for name in fetched.unreadable]
        if unread:
            reason = f"The agent cannot read {', '.join(unread)}."
            raise NothingToAsk(reason, _cannot_read(claim, fetched.unreadable), fetched.passing)
        if not (envelope.group or quotes):
            raise NothingToAsk("The message is empty.")
    context, own = fetched.lines(envelope.unsupported), fetched.files
    if quotes or envelope.thread:
        lines, theirs = await remarks.before(downloads, channel, quotes)
        context, own = lines + context, theirs + own
    turn.context = storable("\n".join(context))
    return own


def _cannot_read(claim: Claim, files: list[str]) -> str:
    wording, unsupported = claim.wording, claim.envelope.unsupported
    said = [wording.say("unreadable", what=literal(unsupported))] if unsupported else []
    if len(files) == 1:
        said.append(wording.say("unreadable_file", name=literal(files[0])))
    elif files:
        said.append(wording.say("unreadable_files", names=literal(", ".join(files))))
    return "\n".join(said)


def _conversation(
    turn: TurnRow, past: Sequence[Past], earlier: Mapping[int, Attached], own: Attached
) -> tuple[str, list[ReceivedFile], list[HistoryEntry], list[HistoryEntry]]:
    """A request's `text`, `files`, `history` and `unseen`."""
    entries, seen = history.entries(past, turn.is_group, earlier)
    said = history.user_text(turn.sender_name, turn.context, turn.text, turn.is_group)
    history.add_message(entries, said, own)
    last = entries.pop()
    return last.text, [*last.files], entries, entries[seen:]
