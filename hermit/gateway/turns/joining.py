"""Before the agent is asked: takes along the messages that belong with this one."""

import time

from agents import bursts
from agents.models import Agent
from agents.states import IGNORED
from agents.store import joins
from hermit.gateway import files
from hermit.gateway.bus import Bus
from hermit.gateway.claim import Claim, Parked

ALBUM_SECONDS = 1.0
PASTE_SECONDS = 2.0


async def gather(claim: Claim, agent: Agent, in_chat: bool, bus: Bus) -> None:
    """Gives the claim their text, files and envelopes. Raises `Parked` if more is on its way."""
    turn, envelope = claim.turn, claim.envelope
    if envelope.files_changed:
        await files.discard_incoming(claim)
    # An agent may drop a repeated turn id, so a request that it may have seen never grows.
    is_open = turn.starts == 1 and not claim.progress.asked
    burst = in_chat and agent.join_messages and bool(turn.sender_id) and envelope.may_be_joined
    may_grow = turn.album or (
        burst and (turn.is_followed or bursts.is_full(turn.text, envelope.split_at))
    )
    if not (turn.carries or (is_open and may_grow)):
        return
    found = await claim.read(joins.gather, turn, is_open, is_open and burst)
    if found is None:
        return
    members, turn.text = found.members, found.text
    claim.last_received_at = members[-1].received_at
    if found.new:
        claim.note("joined", f"It carries {len(members)} messages as one.")
        turn.past = [past for past in turn.past if past.id not in found.new]
    for turn_id in found.new:
        where = (turn.agent_id, turn.channel_id, turn.conversation_id)
        bus.turn_changed(turn_id, *where, IGNORED, True)
    if is_open:
        _wait_for_rest(members[-1], burst)
    claim.envelopes = [member.envelope for member in members]
    envelope.take_files_of(claim.envelopes)


def _wait_for_rest(last: bursts.Member, burst: bool) -> None:
    """In its queue, where the next message wakes it."""
    if last.album:
        what, seconds = "album", ALBUM_SECONDS
    elif burst and last.is_full:
        what, seconds = "text, which is as long as a message can be", PASTE_SECONDS
    else:
        return
    if (left := last.received_at + seconds - time.time()) > 0:
        raise Parked(f"Waiting a moment for the rest of its {what}.", left)
