"""What the agent is asked: the message, what came with it, and the conversation so far."""

import asyncio
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from agents.ledger import storable
from agents.ledger import work as ledger
from agents.ledger.work import Past
from hermit.gateway import access, attachments, quotes
from hermit.gateway.claim import Claim
from hermit.gateway.envelope import Envelope
from hermit.logs import describe
from hermit.sdk import AgentRequest, ChannelHandle, HistoryEntry, ReceivedFile, Remark, Sender
from hermit.vault import vault

if TYPE_CHECKING:
    from hermit.gateway.line import Line
    from hermit.gateway.pool import LiveAgent

HISTORY_CHARACTERS = 48_000
ALBUM_SECONDS = 1.0
THREAD_REMARKS = 30
THREAD_SECONDS = 10
REMARK_CHARACTERS = 2000


class NothingToAsk(Exception):
    def __init__(self, reason: str, notice: str = "") -> None:
        self.reason = reason
        self.notice = notice


async def prepare(
    claim: Claim, agent: "LiveAgent", line: "Line", handle: ChannelHandle
) -> AgentRequest:
    work, envelope = claim.work, claim.envelope
    context: list[str] = []
    files: list[ReceivedFile] = []
    if work.album:
        context += await _join_album(claim)
    if envelope.quoted_id and not envelope.quoted:
        envelope.quoted = await _find_quoted(claim, line)
    unread = [envelope.unsupported] if envelope.unsupported else []
    if envelope.attachments:
        files, transcripts, unreadable = await attachments.fetch(claim, agent, handle)
        context += transcripts
        unread += unreadable
    if not (work.text.strip() or files or context):
        if unread:
            what = ", ".join(unread)
            raise NothingToAsk(f"The agent cannot read {what}.", f"Sorry, I can't read {what}.")
        if not (envelope.group or envelope.quoted):
            raise NothingToAsk("The message is empty.")
    context += [f"[Attached: {file.name}]" for file in files]
    context += [f"[Also sent, but not readable here: {what}]" for what in unread]
    if envelope.quoted or envelope.thread:
        context[:0] = await _said_before(claim, agent, line, handle)
    work.context = storable("\n".join(context))

    history, unseen = _history(work.history, work.is_group)
    text = _user_text(work.sender_name, work.context, work.text, work.is_group)
    if history and history[-1].role == "user":
        text = f"{history.pop().text}\n{text}"
    since, memory = vault().unseal(work.memory) if work.memory else (work.since, {})
    return AgentRequest(
        session=f"{work.session}@{work.channel_id}.{work.conversation_id}.{work.since}",
        text=text,
        turn_id=claim.key("t"),
        history=history,
        unseen=history[unseen:],
        files=files,
        sender=Sender(work.sender_id, work.sender_name) if work.sender_id else None,
        group=envelope.group,
        agent_id=work.agent_id,
        channel_id=work.channel_id,
        channel_type=line.row.channel_type,
        reply_to=work.session,
        memory=memory if since == work.since else {},
    )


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
        if reply and status == "answered":
            if entries and entries[-1].role == "assistant":
                reply = f"{entries.pop().text}\n\n{reply}"
            entries.append(HistoryEntry("assistant", reply))
            seen = len(entries) if kind == "message" else min(seen, len(entries) - 1)
    return entries, seen


async def _join_album(claim: Claim) -> list[str]:
    """Its messages arrive one by one, so wait a moment. A later one becomes its own turn."""
    await asyncio.sleep(claim.work.received_at + ALBUM_SECONDS - time.time())
    others = await claim.read(ledger.gather_album, claim.work)
    for _, sealed in others:
        claim.envelope.attachments += Envelope.unseal(sealed).attachments
    if others:
        claim.note("album", f"Joined with {len(others)} more messages.")
    name, in_group = claim.work.sender_name, claim.work.is_group
    return [_user_text(name, "", text, in_group) for text, _ in others if text]


async def _find_quoted(claim: Claim, line: "Line") -> Remark | None:
    found = await claim.read(ledger.quoted, claim.work, claim.envelope.quoted_id)
    if not (found and found[2]):
        return None
    sender_id, name, text = found
    bot = Sender(line.row.account_id, line.row.account_name, is_bot=True)
    return Remark(bot if sender_id is None else Sender(sender_id, name), text)


async def _said_before(
    claim: Claim, agent: "LiveAgent", line: "Line", handle: ChannelHandle
) -> list[str]:
    work, envelope = claim.work, claim.envelope
    remarks: list[tuple[str, Remark]] = []
    joining = envelope.thread and not work.since and not any(past.reply for past in work.history)
    if joining and handle.thread_history:
        try:
            async with asyncio.timeout(THREAD_SECONDS):
                thread = list(await handle.thread_history(envelope.address))
        except Exception as error:
            claim.note("thread", f"Its earlier messages could not be read: {describe(error)}")
        else:
            known = {past.text for past in work.history}
            bounded = thread[:1] + thread[1:][-THREAD_REMARKS:]
            remarks = [("Earlier in this thread", r) for r in bounded if r.text not in known]
    if envelope.quoted:
        remarks.append(("In reply to", envelope.quoted))
    if not remarks:
        return []
    passing = await quotes.passing(claim, [remark for _, remark in remarks])
    ids = [remark.sender.id for _, remark in remarks]
    people = await claim.read(ledger.sender_statuses, work.channel_id, "person", ids)
    group = None
    if envelope.group:
        found = await claim.read(
            ledger.sender_statuses, work.channel_id, "group", [envelope.group.id]
        )
        group = found.get(envelope.group.id)
    return [
        f"[{label}: {' '.join(remark.sender.name.split()) or 'Someone'}: "
        f"{_indented(remark.text[:REMARK_CHARACTERS])}]"
        for label, remark in remarks
        if remark in passing
        and (
            remark.sender.id == line.row.account_id
            or access.may_be_heard(agent.row, people.get(remark.sender.id), group)
        )
    ]
