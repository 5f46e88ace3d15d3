"""The way in: a message is judged and stored in one commit, and only then acknowledged."""

import asyncio
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from agents.journal import Transaction
from agents.ledger import arrivals, storable, work
from agents.ledger.arrivals import Arrival, Verdict
from agents.models import Agent
from hermit.gateway import access
from hermit.gateway.envelope import Envelope
from hermit.sdk import Destination, Group, Message, Remark, Sender, StorageError

if TYPE_CHECKING:
    from hermit.gateway.line import Line

MAX_KEY = 400
MAX_NAME = 200


@dataclass(slots=True)
class Receipt:
    turn_id: int
    conversation_id: int
    pending: bool
    verdict: Verdict | None = None
    """None for a message that was stored before."""
    stopped: list[int] = field(default_factory=list)
    claimed: work.Work | None = None


def key(text: object) -> str:
    """An identifier from outside, short enough for an index and as distinct as it was."""
    raw = str(text)
    if len(raw) <= MAX_KEY and (clean := storable(raw)) == raw:
        return clean
    return hashlib.sha256(raw.encode(errors="surrogatepass")).hexdigest()


def session_id(line: "Line", session: str) -> str:
    return f"{line.row.namespace}:{key(session)}"


def one_line(name: str) -> str:
    return " ".join(storable(str(name or ""))[:MAX_NAME].split())


def receive(line: "Line", message: Message, collected: bool = False) -> asyncio.Future[Receipt]:
    """With `collected`, the caller takes the answer, and a busy session refuses the message."""
    sender, group, quoted = message.sender, message.group, message.quoted
    group = group and Group(key(group.id), one_line(group.name))
    if quoted:
        speaker = Sender(key(quoted.sender.id), one_line(quoted.sender.name), quoted.sender.is_bot)
        quoted = Remark(speaker, storable(quoted.text))
    files = tuple(replace(file, name=one_line(file.name)) for file in message.attachments)
    envelope = Envelope(
        dict(message.address), group, message.thread, quoted, files, message.unsupported, collected
    )
    envelope.quoted_id = key(message.quoted_id or "")
    arrival = _arrival(line, message.session, message.id, envelope)
    arrival.text = storable(message.text or "")[: access.MAX_TEXT + 1]
    sent_at = message.sent_at or 0
    arrival.sent_at = sent_at if 0 < sent_at < arrival.at else arrival.at
    arrival.album = key(message.album or "")
    if sender:
        arrival.sender_id, arrival.sender_name = key(sender.id), one_line(sender.name)
    if group:
        arrival.group_id, arrival.group_name = group.id, group.name
    line.health.received()
    return _submit(line, arrival, _store_message, message, collected)


def speak(
    line: "Line", destination: Destination, text: str, message_id: str, author: str
) -> asyncio.Future[Receipt]:
    """Store a message that Hermit sends first. It takes its place in the conversation's queue."""
    envelope = Envelope(dict(destination.address))
    arrival = _arrival(line, destination.session, message_id, envelope)
    verdict = Verdict("sending", f"Written by {one_line(author)}.", storable(text), "outbound")
    return _submit(line, arrival, _store_outbound, verdict)


def _arrival(line: "Line", session: str, message_id: str, envelope: Envelope) -> Arrival:
    return Arrival(
        agent_id=line.row.agent_id,
        channel_id=line.id,
        account=line.row.account_id,
        session=session_id(line, session),
        message_id=key(message_id),
        envelope=envelope.seal(),
        at=time.time(),
    )


def _submit(
    line: "Line", arrival: Arrival, store: Callable[..., Receipt], *arguments: Any
) -> asyncio.Future[Receipt]:
    gateway, agent_id = line.gateway, line.row.agent_id
    agent = gateway.pool.agents.get(agent_id)
    if agent is None:
        raise StorageError("The agent was deleted.")
    # With room to run it at once, the turn is claimed in the same commit that stores it.
    holder = gateway.scheduler.reserve(agent_id, line.id)
    lock = (line.id, arrival.account, arrival.session)
    stored = gateway.journal.submit(lock, _accept, agent.row, arrival, holder, store, arguments)
    answer: asyncio.Future[Receipt] = gateway.loop.create_future()

    # A callback, so that the turn starts even if whoever brought the message has gone.
    def committed(_: object) -> None:
        receipt = None if stored.exception() else stored.result()
        if not answer.done():
            if receipt:
                answer.set_result(receipt)
            else:
                answer.set_exception(stored.exception() or StorageError())
        if holder:
            gateway.scheduler.settle(agent_id, holder, receipt.claimed if receipt else None)
        if receipt:
            _announce(line, receipt)
        else:
            gateway.scheduler.sweep_soon()

    stored.add_done_callback(committed)
    return answer


def _announce(line: "Line", receipt: Receipt) -> None:
    gateway, agent_id = line.gateway, line.row.agent_id
    if receipt.stopped:
        gateway.bus.publish("stop", turns=receipt.stopped)
    if receipt.pending and not receipt.claimed:
        gateway.node.ring(agent_id, line.id, receipt.conversation_id)
    if receipt.verdict:
        gateway.bus.publish(
            "turn",
            id=receipt.turn_id,
            agent=agent_id,
            channel=line.id,
            conversation=receipt.conversation_id,
            status=receipt.verdict.status,
            done=not receipt.pending,
        )


def _accept(
    tx: Transaction,
    agent: Agent,
    arrival: Arrival,
    holder: str | None,
    store: Callable[..., Receipt],
    arguments: tuple[Any, ...],
) -> Receipt:
    if known := arrivals.find_turn(tx, arrival):
        return Receipt(*known)
    receipt = store(tx, agent, arrival, *arguments)
    if holder and receipt.pending:
        limit = agent.max_concurrent_turns
        receipt.claimed = work.claim(tx, receipt.conversation_id, holder, limit)
    return receipt


BUSY = Verdict("failed", "The session was busy with another turn.")


def _store_message(
    tx: Transaction, agent: Agent, arrival: Arrival, message: Message, collected: bool
) -> Receipt:
    is_bot = message.sender and message.sender.is_bot
    chat = arrivals.enter_conversation(tx, arrival, "" if is_bot else arrival.sender_id)
    verdict = access.decide(tx, agent, message, arrival, chat)
    command = access.command_in(arrival.text) if verdict.kind == "command" else ""
    if collected and verdict.status == "queued" and arrivals.is_busy(tx, chat.id):
        # Under another id, so that the caller can try again with its own.
        verdict, arrival = BUSY, replace(arrival, message_id=f"{arrival.at}:{arrival.message_id}")
    if verdict.flood:
        arrival = replace(arrival, message_id=verdict.flood)
        if known := arrivals.find_turn(tx, arrival):
            return Receipt(*known)
    turn_id = arrivals.insert_turn(tx, arrival, chat, verdict)
    receipt = Receipt(turn_id, chat.id, verdict.pending, verdict)
    if command == access.STOP:
        receipt.stopped = arrivals.stop_turns(tx, chat.id, "The sender stopped it with /stop.")
    elif command == access.NEW:
        arrivals.start_afresh(tx, chat.id, turn_id)
    return receipt


def _store_outbound(tx: Transaction, agent: Agent, arrival: Arrival, verdict: Verdict) -> Receipt:
    chat = arrivals.enter_conversation(tx, arrival, "")
    return Receipt(arrivals.insert_turn(tx, arrival, chat, verdict), chat.id, True, verdict)
