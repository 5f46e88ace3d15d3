"""Puts right what a preview's call did to a chat after its turn had passed to another holder."""

import asyncio
import itertools
from dataclasses import replace

from agents.states import FOR_THE_AGENT
from agents.store import sends
from hermit.gateway import rendering
from hermit.gateway.backoff import backoff
from hermit.gateway.claim import Claim
from hermit.gateway.outbound import calls
from hermit.sdk import ChannelHandle, MarkupRefused
from hermit.text import as_key

LONGEST_WAIT = 30.0


async def remove_unrecorded(claim: Claim, ref: str) -> None:
    """The next holder knows nothing of this preview, unless a commit that seemed lost was not."""
    turn = await claim.read(sends.stored, claim.turn.id)
    if turn and (ref == turn.progress.preview or as_key(ref) in turn.progress.refs):
        return

    async def delete(handle: ChannelHandle) -> None:
        if handle.delete:
            await handle.delete(claim.envelope.address, ref)

    await calls.try_once(claim, delete)


async def restore_final(claim: Claim, ref: str) -> None:
    """An edit may have arrived after the next holder's final text, so write that again."""
    for attempt in itertools.count(1):
        turn = await claim.read(sends.stored, claim.turn.id)
        if turn is None or turn.status in FOR_THE_AGENT:
            return  # any final text is yet to come
        if as_key(ref) in turn.progress.refs:
            break
        if not turn.pending or turn.progress.preview != ref:
            return
        await asyncio.sleep(backoff(attempt, LONGEST_WAIT))

    async def edit(handle: ChannelHandle) -> None:
        assert handle.edit and turn
        first, *_ = await rendering.render(turn.reply, handle.text)
        message = claim.outgoing(first)
        try:
            await handle.edit(ref, message)
        except MarkupRefused:
            await handle.edit(ref, replace(message, text=message.source, formatted=False))

    await calls.try_once(claim, edit)
