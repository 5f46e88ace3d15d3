"""One call to a platform, made again until it succeeds, is refused or is too late."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp

from agents.states import SENDING
from hermit.gateway.backoff import backoff
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.claim import Claim, Expired, Parked
from hermit.gateway.tasks import wait_for
from hermit.logs import describe
from hermit.sdk import (
    ChannelHandle,
    NeedsSetup,
    Refused,
    RetryLater,
    StorageError,
)
from hermit.sdk.acceptance import Accepted, watched

CALL_SECONDS = 180
LONGEST_WAIT = 120.0
PLUGIN_FAULTS = 3
TRACED_ATTEMPTS = 20
_OUTAGES = (OSError, aiohttp.ClientError, StorageError)
"""Any other error that a plugin lets through may be its own bug, after a send that arrived."""


class PluginFailed(Exception):
    """It may have sent the message, so no other way of sending it is tried."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"The channel's plugin failed, and the outcome is unknown: {cause}")


Call = Callable[[ChannelHandle], Awaitable[Any]]


async def make(claim: Claim, what: str, call: Call) -> str:
    """Gives the message's reference, if there is one."""
    attempts = faults = 0
    while True:
        channel, handle = await claim.channel()
        if wait := channel.pacer.reserve_send(handle):
            await _wait(claim, channel, wait, "The platform's pace allows no more.")
            if channel.interrupted.is_set():
                continue
        claim.check()
        attempts += 1
        try:
            async with asyncio.timeout(CALL_SECONDS):
                result = await watched(call(handle))
        except Accepted as accepted:
            cause = describe(accepted.__cause__ or accepted)
            claim.note("sent", f"{what}. It was accepted, so it is not sent again: {cause}")
            channel.health.sent()
            return ""
        except NeedsSetup as error:
            if (await claim.channel())[0] is not channel:
                continue  # it was the old credentials that were refused
            channel.health.announce_sign_out(describe(error))
            raise Parked(f"Waiting for the channel to be signed in: {describe(error)}") from None
        except Refused as error:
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
            claim.note("sent", f"{what}.")
            claim.progress.failing_since = None
            channel.health.sent()
            return result or ""

        wait = backoff(attempts, LONGEST_WAIT, failure.retry_after)
        channel.pacer.pause_previews(failure.retry_after or 0)
        await _record(claim, what, attempts, failure, handle)
        await _wait(claim, channel, wait, describe(failure))


async def _wait(claim: Claim, channel: RunningChannel, seconds: float, cause: str) -> None:
    if time.time() + seconds > claim.turn.expires_at:
        raise Expired(f"It could not be delivered in time: {cause}")
    if await wait_for(channel.interrupted, seconds):
        claim.park_if_stopping()
    await claim.save()  # The turn may have been erased or withdrawn meanwhile.


async def _record(
    claim: Claim, what: str, attempts: int, failure: RetryLater, handle: ChannelHandle
) -> None:
    cause = describe(failure)
    claim.progress.failing_since = claim.progress.failing_since or time.time()
    if failure.outcome_unknown and not handle.idempotent_sends:
        cause += " (outcome unknown: it is sent again, and may arrive twice)"
    if attempts <= TRACED_ATTEMPTS or attempts % TRACED_ATTEMPTS == 0:
        claim.note(
            "send_failed",
            f"{what}, attempt {attempts}: {cause}",
            uncertain=failure.outcome_unknown,
        )
    if claim.turn.status == SENDING and claim.turn.kind == "message":
        claim.turn.reason = f"Sending is being retried: {cause}"
    await claim.save()
