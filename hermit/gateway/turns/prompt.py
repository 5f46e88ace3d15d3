"""What the agent is asked: the message, what came with it, and the conversation so far."""

import asyncio
from collections.abc import Sequence
from functools import partial

from agents.states import ANSWERED
from agents.store.history import Past, quoted
from hermit.gateway.answer import Answer
from hermit.gateway.channels.pool import RunningAgent
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.claim import Claim
from hermit.gateway.room import Room
from hermit.gateway.turns import downloads, memory, quotes, speakers
from hermit.logs import describe
from hermit.sdk import AgentRequest, ChannelHandle, HistoryEntry, Http, ReceivedFile, Remark, Sender
from hermit.text import literal, storable

HISTORY_CHARACTERS = 48_000
THREAD_REMARKS = 30
THREAD_SECONDS = 10
REMARK_CHARACTERS = 2000
QUOTE_CHARACTERS = 8000


class NothingToAsk(Exception):
    def __init__(self, reason: str, notice: str = "") -> None:
        self.reason = reason
        self.notice = notice


async def prepare(
    claim: Claim, agent: RunningAgent, answer: Answer, http: Http, room: Room
) -> AgentRequest:
    turn, envelope = claim.turn, claim.envelope
    channel, handle = await claim.channel()
    context: list[str] = []
    files: list[ReceivedFile] = []
    for each in claim.envelopes:
        if each.quoted_id and not each.quoted:
            each.quoted = await _find_quoted(claim, channel, each.quoted_id)
    has_quote = any(each.quoted for each in claim.envelopes)
    unread = [envelope.unsupported] if envelope.unsupported else []
    if envelope.attachments:
        files, transcripts, unreadable = await downloads.fetch(claim, agent, handle, http, room)
        context += transcripts
        unread += unreadable
    if not (turn.text.strip() or files or context):
        if unread:
            reason = f"The agent cannot read {', '.join(unread)}."
            raise NothingToAsk(reason, _cannot_read(claim, [f.name for f in envelope.attachments]))
        if not (envelope.group or has_quote):
            raise NothingToAsk("The message is empty.")
    context += [f"[Attached: {file.name}]" for file in files]
    context += [f"[Also sent, but not readable here: {what}]" for what in unread]
    if has_quote or envelope.thread:
        context[:0] = await _said_before(claim, agent, channel, handle)
    turn.context = storable("\n".join(context))

    history, unseen = _history(turn.past, turn.is_group)
    text = _user_text(turn.sender_name, turn.context, turn.text, turn.is_group)
    if history and history[-1].role == "user":
        text = f"{history.pop().text}\n{text}"
    remembered = memory.load(turn)
    sender = Sender(turn.sender_id, turn.sender_name, False, **envelope.about_sender)
    return AgentRequest(
        session=f"{turn.session}@{turn.channel_id}.{turn.conversation_id}.{turn.since}",
        text=text,
        turn_id=claim.key("t"),
        history=history,
        unseen=history[unseen:],
        files=files,
        sender=sender if turn.sender_id else None,
        sent_at=min(envelope.sent_at or turn.received_at, turn.received_at),
        group=envelope.group,
        agent_id=turn.agent_id,
        channel_id=turn.channel_id,
        channel_type=channel.row.channel_type,
        reply_to=turn.session,
        memory=remembered,
        said=turn.text,
        checkpoint=partial(memory.checkpoint, claim, answer, remembered),
        note=lambda text: claim.note("note", describe(text)),
        replies_to=partial(memory.replies_to, claim),
    )


def _cannot_read(claim: Claim, files: list[str]) -> str:
    wording, unsupported = claim.wording, claim.envelope.unsupported
    said = [wording.say("unreadable", what=literal(unsupported))] if unsupported else []
    if len(files) == 1:
        said.append(wording.say("unreadable_file", name=literal(files[0])))
    elif files:
        said.append(wording.say("unreadable_files", names=literal(", ".join(files))))
    return "\n".join(said)


def _user_text(name: str, context: str, text: str, in_group: bool) -> str:
    said = f"{name or 'Someone'}: {_indented(text)}" if in_group else text
    return f"{context}\n{said}".strip() if context else said


def _indented(text: str) -> str:
    """So that nobody can pass a line off as another speaker's."""
    return "\n  ".join(text.splitlines())


def _history(past: Sequence[Past], in_group: bool) -> tuple[list[HistoryEntry], int]:
    """The entries, and the position from which the agent has not seen them."""
    room, kept = HISTORY_CHARACTERS, []
    for turn in past:
        room -= len(turn.context) + len(turn.text) + len(turn.reply)
        if room < 0:
            break
        kept.append(turn)
    entries: list[HistoryEntry] = []
    seen = 0
    for kind, name, context, text, reply, status in reversed(kept):
        if text or context:
            said = _user_text(name, context, text, in_group)
            if entries and entries[-1].role == "user":
                said = f"{entries.pop().text}\n{said}"
            entries.append(HistoryEntry("user", said))
        if reply and status == ANSWERED:
            if entries and entries[-1].role == "assistant":
                reply = f"{entries.pop().text}\n\n{reply}"
            entries.append(HistoryEntry("assistant", reply))
            seen = len(entries) if kind == "message" else min(seen, len(entries) - 1)
    return entries, seen


async def _find_quoted(claim: Claim, channel: RunningChannel, quoted_id: str) -> Remark | None:
    where = (claim.turn.channel_id, claim.turn.account, claim.turn.conversation_id)
    found = await claim.read(quoted, *where, quoted_id)
    if not (found and found[2]):
        return None
    sender_id, name, text = found
    bot = Sender(channel.row.account_id, channel.row.account_name, is_bot=True)
    return Remark(bot if sender_id is None else Sender(sender_id, name), text)


async def _said_before(
    claim: Claim, agent: RunningAgent, channel: RunningChannel, handle: ChannelHandle
) -> list[str]:
    turn, envelope = claim.turn, claim.envelope
    remarks: list[tuple[str, Remark]] = []
    joining = envelope.thread and not turn.since and not any(past.reply for past in turn.past)
    if joining and handle.thread_history:
        try:
            async with asyncio.timeout(THREAD_SECONDS):
                thread = list(await handle.thread_history(envelope.address))
        except Exception as error:
            claim.note("thread", f"Its earlier messages could not be read: {describe(error)}")
        else:
            known = {past.text for past in turn.past}
            bounded = thread[:1] + thread[1:][-THREAD_REMARKS:]
            remarks = [("Earlier in this thread", r) for r in bounded if r.text not in known]
    for each in claim.envelopes:
        if each.quoted and ("In reply to", each.quoted) not in remarks:
            remarks.append(("In reply to", each.quoted))
    if not remarks:
        return []
    passing = await quotes.passing(claim, [remark for _, remark in remarks])
    heard, bot_left_out = await speakers.heard(claim, agent.row, channel.row.account_id, passing)
    lines = [speakers.BOT_LEFT_OUT] if bot_left_out else []
    for label, remark in remarks:
        if remark in heard:
            most = QUOTE_CHARACTERS if label == "In reply to" else REMARK_CHARACTERS
            text = remark.text if len(remark.text) <= most else f"{remark.text[:most]}…"
            name = " ".join(remark.sender.name.split()) or "Someone"
            lines.append(f"[{label}: {name}: {_indented(text)}]")
    return lines
