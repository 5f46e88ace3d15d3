"""One call to a platform, made again until it succeeds, is refused or is too late."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Any

import aiohttp

from agents.progress import Progress
from agents.states import BLOCKED, SENDING
from agents.store import sends
from hermit.gateway.backoff import backoff
from hermit.gateway.channels.allowance import Chat, Permit, Priority
from hermit.gateway.channels.pacing import Pacer
from hermit.gateway.claim import Claim, Expired, Parked
from hermit.logs import describe
from hermit.sdk import (
    ChannelHandle,
    NeedsSetup,
    RateLimited,
    Refused,
    RetryLater,
    StorageError,
)
from hermit.sdk.acceptance import Accepted, watched
from hermit.sdk.tasks import next_stage

CALL_SECONDS = 180
LONGEST_WAIT = 30.0
LONGEST_THROTTLED_WAIT = 120.0
GIVE_UP_SECONDS = 120.0
GIVE_UP_STRIKES = 5
OVERLAP_SECONDS = 2.0
"""Another send that succeeds this soon after a failure may have begun before an outage."""
WAITING_CODES = 5000
"""Past it they wait in the database, so that strangers leave room for others' turns."""
PARKED_CODE_SECONDS = 60.0
PLUGIN_FAULTS = 3
TRACED_ATTEMPTS = 20
_OUTAGES = (OSError, aiohttp.ClientError, StorageError)
"""Any other error that a plugin lets through may be its own bug, after a send that arrived."""
_PACED = "The platform's pace allows no more."
_DOWN = "The platform is not taking messages."


class PluginFailed(Exception):
    """It may have sent the message, so no other way of sending it is tried."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"The channel's plugin failed, and the outcome is unknown: {cause}")


Call = Callable[[ChannelHandle], Awaitable[Any]]
Holding = Callable[[], AbstractAsyncContextManager[None]]


def chat_of(claim: Claim) -> Chat:
    """A group's threads share its limit."""
    group = claim.envelope.group
    return Chat(group.id if group else claim.turn.conversation_id, bool(claim.turn.is_group))


async def make(claim: Claim, what: str, call: Call, holding: Holding = nullcontext) -> str:
    """Gives the message's reference, if there is one. Each attempt is made inside `holding`."""
    await next_stage()
    attempts = faults = 0
    cause, delay, successes = "", 0.0, math.inf
    while True:
        channel, handle = await claim.channel()
        permit = await _permit(claim, channel.pacer, attempts, delay, cause)
        if permit is None:
            claim.park_if_stopping()
            delay = 0
            continue
        async with holding():
            claim.check()
            attempts += 1
            try:
                async with asyncio.timeout(CALL_SECONDS):
                    result = await watched(call(handle))
            except Accepted as accepted:
                cause = describe(accepted.__cause__ or accepted)
                result, what = "", f"{what}. It was accepted, so it is not sent again: {cause}"
                break
            except NeedsSetup as error:
                if (await claim.channel())[0] is not channel:
                    continue  # it was the old credentials that were refused
                channel.health.announce_sign_out(describe(error))
                raise Parked(
                    f"Waiting for the channel to be signed in: {describe(error)}"
                ) from None
            except Refused as error:
                channel.pacer.succeeded(permit)  # the platform is there
                claim.note("send_refused", f"{what}: {describe(error)}")
                raise
            except asyncio.CancelledError:
                claim.note("send_failed", f"{what}: cut short, outcome unknown.", uncertain=True)
                raise
            except RetryLater as error:
                failure = error
            except Exception as error:
                faults += not isinstance(error, TimeoutError)
                if faults == PLUGIN_FAULTS or not (
                    handle.idempotent_sends or isinstance(error, _OUTAGES)
                ):
                    raise PluginFailed(describe(error)) from error
                failure = RetryLater(describe(error), outcome_unknown=True)
            else:
                what += "."
                break

        _record(claim, what, attempts, failure, handle)
        cause, throttled = describe(failure), isinstance(failure, RateLimited)
        # A few broken chats look like an outage too, but others succeed between their tries.
        in_outage = permit.is_probe and channel.pacer.successes <= successes
        may_be_alone, successes = not (throttled or in_outage), channel.pacer.successes
        if may_be_alone and _is_hopeless(claim.progress):
            raise Refused(f"It kept failing in this chat while others got their replies. {cause}")
        longest = LONGEST_THROTTLED_WAIT if throttled else LONGEST_WAIT
        delay = backoff(attempts, longest, failure.retry_after)
        channel.pacer.failed(permit, failure, delay)
        del failure  # Its traceback holds what was sent, which may be a large file.
        if may_be_alone:
            await _count_strike(claim)
        await claim.save()

    claim.note("sent", what)
    claim.progress.failing_since = None
    channel.pacer.succeeded(permit)
    channel.health.sent()
    return result or ""


async def try_once(claim: Claim, call: Call) -> None:
    """For what is worth a call but not a retry. It needs no claim."""
    with suppress(Exception):
        channel, handle = await claim.channel()
        async with asyncio.timeout(CALL_SECONDS):
            if await channel.pacer.wait(Priority.NOTICE, chat_of(claim)):
                await call(handle)


def _priority(claim: Claim) -> Priority:
    turn = claim.turn
    if turn.status == SENDING and turn.kind != "command":
        return Priority.REPLY
    return Priority.PAIRING_CODE if turn.status == BLOCKED else Priority.NOTICE


async def _permit(
    claim: Claim, pacer: Pacer, attempts: int, delay: float, cause: str
) -> Permit | None:
    """None if the channel has changed, or Hermit is stopping."""
    priority, chat = _priority(claim), chat_of(claim)
    if not delay and (permit := pacer.take(priority, chat)):
        return permit
    if priority is Priority.PAIRING_CODE and pacer.waiting(priority) >= WAITING_CODES:
        raise Parked("Thousands of pairing codes are ahead of it.", PARKED_CODE_SECONDS)
    if pacer.is_down and not cause:
        _mark_failing(claim, f"It waits to be sent. {_DOWN}")
        await claim.save()
    left = claim.turn.expires_at - time.time()
    try:
        if max(delay, pacer.soonest(priority, chat)) > left:
            raise TimeoutError
        async with asyncio.timeout(left):
            # In an outage the least tried goes first, or a broken chat could be every probe.
            tried = attempts if pacer.is_down else 0
            permit = await pacer.wait(priority, chat, (tried, claim.turn.id), delay)
    except TimeoutError:
        cause = cause or (_DOWN if pacer.is_down else _PACED)
        raise Expired(f"It could not be delivered in time: {cause}") from None
    if permit:
        await claim.save()  # The turn may have been erased or withdrawn meanwhile.
    return permit


async def _count_strike(claim: Claim) -> None:
    progress = claim.progress
    if not progress.strikes:
        others_at = await claim.read(sends.last_sent_at, claim.turn.channel_id)
        if others_at <= (progress.failing_since or 0) + OVERLAP_SECONDS:
            return
        progress.first_strike_at = time.time()
    progress.strikes += 1


def _is_hopeless(progress: Progress) -> bool:
    lasted = time.time() - progress.first_strike_at
    return progress.strikes >= GIVE_UP_STRIKES and lasted >= GIVE_UP_SECONDS


def _record(
    claim: Claim, what: str, attempts: int, failure: RetryLater, handle: ChannelHandle
) -> None:
    cause = describe(failure)
    if failure.outcome_unknown and not handle.idempotent_sends:
        cause += " (outcome unknown: it is sent again, and may arrive twice)"
    if attempts <= TRACED_ATTEMPTS or attempts % TRACED_ATTEMPTS == 0:
        claim.note(
            "send_failed",
            f"{what}, attempt {attempts}: {cause}",
            uncertain=failure.outcome_unknown,
        )
    _mark_failing(claim, f"Sending is being retried: {cause}")


def _mark_failing(claim: Claim, reason: str) -> None:
    if claim.progress.failing_since is None:
        claim.progress.failing_since, claim.progress.strikes = time.time(), 0
    if claim.turn.status == SENDING and claim.turn.kind == "message":
        claim.turn.reason = reason
