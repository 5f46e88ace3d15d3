"""Decides what becomes of a message, inside the transaction that stores it."""

import re
import secrets
from dataclasses import replace

from agents.models import Agent
from agents.progress import step
from agents.self_tests import CODE_PREFIX
from agents.states import BLOCKED, IGNORED, QUEUED, SENDING
from agents.store import arrivals, events, handoffs, questions, stops, usage
from agents.store.arrivals import Arrival, ConversationFacts, Decision, SenderFacts
from agents.store.transactions import Transaction
from agents.wording import Wording
from agents.wording.catalogue import COMMANDS
from hermit.gateway import limits
from hermit.gateway.self_test import hearing
from hermit.sdk import Message
from hermit.sdk.markup import as_text
from hermit.text import one_line
from hermit.vault import digest

MAX_TEXT = 200_000
GROUP_TURN_CAP = 60
GROUP_TURN_WINDOW = 600
REFUSALS_KEPT = 300
"""For a sender or group: in an hour if they are not heard, or in a minute past the rate limit."""
_HOUR = 3600

_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
_INVITATION = re.compile(rf"JOIN-[{_ALPHABET}]{{16}}", re.IGNORECASE)
_LONGEST_INVITATION_MESSAGE = 200

STOP, NEW, START, HELP, HUMAN = "/stop", "/new", "/start", "/help", "/human"


def random_code(length: int) -> str:
    return "".join(secrets.choice(_ALPHABET) for _ in range(length))


def invitation_code(seed: bytes) -> str:
    return "JOIN-" + "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in seed[:16])


def command_in(text: str) -> str:
    word = text.strip().lower() if len(text) < 40 else ""
    if word.startswith(START) and _INVITATION.fullmatch(word.removeprefix(START).lstrip()):
        return START  # An invitation's link, opened once more.
    return word if word in (STOP, NEW, START, HELP, HUMAN) else ""


def decide(
    tx: Transaction, agent: Agent, message: Message, arrival: Arrival, chat: ConversationFacts
) -> Decision:
    if message.ignored_because:
        return _ignored(tx, arrival, chat, Decision(IGNORED, one_line(message.ignored_because)))
    if message.sender and message.sender.is_bot:
        return _from_bot(tx, agent, arrival, chat)
    # Most messages are spared the search for either kind of code.
    may_have_code = "-" in arrival.text
    if chat.self_test or (may_have_code and CODE_PREFIX in arrival.text):
        command = command_in(arrival.text)
        if taken := hearing.take(tx, message, arrival, chat, _wording(agent, message), command):
            return _ignored(tx, arrival, chat, taken) if taken is hearing.NO_SUCH_CODE else taken
    in_own_thread = message.thread and chat.joined and chat.speaker == arrival.sender_id
    addressed = (
        not message.group or message.mentioned or (in_own_thread and not message.needs_mention)
    )
    if not message.sender:
        trace = step("access", "The channel vouched for it.")
        return _heard(tx, agent, message, arrival, chat, None, addressed, trace)

    person = arrivals.record_sender(tx, arrival, "person", arrival.sender_id, arrival.sender_name)
    group = None
    if message.group:
        group = arrivals.record_sender(tx, arrival, "group", arrival.group_id, arrival.group_name)
    if person.status == "blocked":
        return _unheard(tx, arrival, group or person, Decision(BLOCKED, "The sender is blocked."))
    if group and group.status == "blocked":
        return _unheard(tx, arrival, group, Decision(BLOCKED, "The group is blocked."))
    if may_have_code and _redeems_invitation(tx, arrival, person):
        reason = "The sender used an invitation, and is now approved."
        reply = _wording(agent, message).say("invited")
        return Decision(SENDING, reason, reply, "command", approves=True)
    if not agent.hears(person.status, group.status if group else None, arrival.channel_is_open):
        decision = _stranger(tx, _wording(agent, message), group or person, addressed, bool(group))
        if decision.reply:
            events.sender_waiting(tx, chat.id, (group or person).id)
            if not arrival.tells_strangers:
                trace = step("access", "They wait for approval. This channel tells no strangers.")
                decision = replace(decision, reply="", trace=trace)
        return _unheard(tx, arrival, group or person, decision)
    why = "The agent is public." if agent.access == "public" else "The sender or group is approved."
    if arrival.channel_is_open:
        why = "The channel is open to anyone."
    return _heard(tx, agent, message, arrival, chat, person, addressed, step("access", why))


def _wording(agent: Agent, message: Message) -> Wording:
    language = message.sender and message.sender.language
    return agent.wording(str(language or ""))


def _from_bot(tx: Transaction, agent: Agent, arrival: Arrival, chat: ConversationFacts) -> Decision:
    decision = Decision(IGNORED, "It came from a bot, and bots are not answered.")
    if not arrival.group_id:
        return _ignored(tx, arrival, chat, decision)
    group = arrivals.record_sender(tx, arrival, "group", arrival.group_id, arrival.group_name)
    is_heard = agent.hears(None, group.status, arrival.channel_is_open)
    return decision if is_heard else _unheard(tx, arrival, group, decision)


def _ignored(
    tx: Transaction, arrival: Arrival, chat: ConversationFacts, decision: Decision
) -> Decision:
    count = arrivals.count_in_window(tx, "conversation", chat.id, arrival.sent_at, _HOUR)
    return _bounded(decision, arrival, f"chat{chat.id}", count)


def _redeems_invitation(tx: Transaction, arrival: Arrival, person: SenderFacts) -> bool:
    text = arrival.text.upper() if len(arrival.text) < _LONGEST_INVITATION_MESSAGE else ""
    code = "JOIN-" in text and _INVITATION.search(text)
    return bool(code and arrivals.redeem(tx, arrival, digest(code[0]), person.id))


def _stranger(
    tx: Transaction, wording: Wording, asker: SenderFacts, addressed: bool, in_group: bool
) -> Decision:
    reason = (
        "Neither the sender nor the group is approved yet."
        if in_group
        else "The sender is not approved yet."
    )
    if asker.pairing_code or not addressed:
        return Decision(BLOCKED, reason)
    code = random_code(8)
    arrivals.give_pairing_code(tx, asker.id, code)
    reply = wording.say("pairing", code=code)
    return Decision(BLOCKED, reason, reply, trace=step("access", "A pairing code was issued."))


def _unheard(
    tx: Transaction, arrival: Arrival, source: SenderFacts, decision: Decision
) -> Decision:
    count = arrivals.count_in_window(tx, "sender", source.id, arrival.sent_at, _HOUR)
    return _bounded(decision, arrival, source.id, count)


def _bounded(decision: Decision, arrival: Arrival, source: int | str, refusals: int) -> Decision:
    if refusals <= REFUSALS_KEPT or decision.reply:
        return decision
    return replace(
        decision,
        reason=f"{decision.reason} This is a flood, so more like it this hour are not stored.",
        flood=f"flood:{source}:{arrival.sent_at // _HOUR:.0f}",
    )


def _heard(
    tx: Transaction,
    agent: Agent,
    message: Message,
    arrival: Arrival,
    chat: ConversationFacts,
    person: SenderFacts | None,
    addressed: bool,
    trace: str,
) -> Decision:
    if not addressed:
        reason = "The bot was not mentioned. It is kept as context for the next answer."
        return Decision(IGNORED, reason, heard=True, trace=trace)
    if message.group:
        why = "It addresses the bot." if message.mentioned else "It is in the bot's own thread."
        trace += step("mention", why)
    command = command_in(arrival.text)
    if chat.paused and (kept := _for_a_person(tx, message, chat, command)):
        return replace(kept, trace=trace)
    if refusal := _over_limit(tx, agent, message, arrival, chat, person):
        return replace(refusal, trace=trace)
    if command and (command != HUMAN or agent.human_command):
        return _command(tx, agent, command, _wording(agent, message), arrival, chat, trace)
    if person and (limit := agent.sender_daily_limit):
        whose = usage.Person(agent.id, usage.today(), arrival.channel_id, arrival.sender_id)
        if over := limits.admit_message(tx, limit, whose, chat.id):
            reply = over.notice and _wording(agent, message).say(over.notice)
            decision = Decision(IGNORED, over.reason, reply, trace=trace)
            return _bounded(decision, arrival, person.id, over.so_far)
    if message.thread and not chat.joined:
        arrivals.mark_joined(tx, chat.id)
    return Decision(QUEUED, "Waiting for its turn.", trace=trace)


def _for_a_person(
    tx: Transaction, message: Message, chat: ConversationFacts, command: str
) -> Decision | None:
    """Whoever still waits can go back to the agent."""
    is_waiting = handoffs.is_waiting(tx, chat.id)
    if is_waiting and command in (STOP, NEW):
        return None
    reason = handoffs.WAITS if is_waiting else "An operator has taken over this conversation."
    return Decision(IGNORED, reason, heard=True, has_files=bool(message.attachments))


def _over_limit(
    tx: Transaction,
    agent: Agent,
    message: Message,
    arrival: Arrival,
    chat: ConversationFacts,
    person: SenderFacts | None,
) -> Decision | None:
    limit = agent.sender_rate_limit
    if limit and not (command_in(arrival.text) == STOP and _can_stop(tx, chat)):
        at = arrival.sent_at
        count = arrivals.count_in_window(tx, "sender", person.id, at, 60) if person else 0
        if person and count > limit:
            reply = _wording(agent, message).say("too_fast") if count == limit + 1 else ""
            reason = f"The sender is over the rate limit of {limit} messages a minute."
            decision = Decision(IGNORED, reason, reply)
            return _bounded(decision, arrival, person.id, count - limit)
        if (
            arrival.group_id
            and arrivals.count_in_window(tx, "conversation", chat.id, at, GROUP_TURN_WINDOW)
            > GROUP_TURN_CAP
        ):
            return Decision(
                IGNORED,
                f"Over {GROUP_TURN_CAP} turns here in {GROUP_TURN_WINDOW // 60} minutes: "
                "this looks like a reply loop.",
            )
    if len(arrival.text) > MAX_TEXT:
        reason = f"It is over {MAX_TEXT:,} characters long."
        return Decision(IGNORED, reason, _wording(agent, message).say("too_long"))
    return None


def _command(
    tx: Transaction,
    agent: Agent,
    command: str,
    wording: Wording,
    arrival: Arrival,
    chat: ConversationFacts,
    trace: str,
) -> Decision:
    if command == NEW:
        reason, reply = "The sender started afresh.", wording.say("started_afresh")
    elif command == STOP:
        reason = "The sender asked the agent to stop."
        reply = wording.say("stopped" if _can_stop(tx, chat) else "nothing_to_stop")
    elif command == HUMAN:
        reason, reply = "The sender asked for a person.", wording.say("handoff")
    else:
        reason, reply = "The sender was greeted.", _greeting(agent, wording, arrival)
    return Decision(SENDING, reason, reply, "command", trace=trace)


def _greeting(agent: Agent, wording: Wording, arrival: Arrival) -> str:
    prefix = arrival.command_prefix
    commands = COMMANDS | ({"human": "command_human"} if agent.human_command else {})
    lines = [f"- {prefix}{name} – {as_text(wording.say(key))}" for name, key in commands.items()]
    if arrival.group_id:
        lines += ["", wording.say("commands_in_group")]
    return wording.say("greeting", commands="\n".join(lines))


def _can_stop(tx: Transaction, chat: ConversationFacts) -> bool:
    return (
        chat.paused
        or arrivals.is_busy(tx, chat.id)
        or bool(stops.sending(tx, chat.id, stops.Sends.ANSWERS) or questions.unpassed(tx, chat.id))
    )
