"""Sends a stored reply, part by part, until it has arrived or it is too late."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import aiohttp

from hermit.gateway import attachments, ingress
from hermit.gateway.backoff import backoff
from hermit.gateway.claim import Claim, Expired, Parked
from hermit.gateway.preview import UNKNOWN
from hermit.gateway.tasks import wait_for
from hermit.logs import describe
from hermit.sdk import (
    ChannelHandle,
    MarkupRefused,
    NeedsSetup,
    Outgoing,
    OutgoingFile,
    Refused,
    RetryLater,
    StorageError,
)
from hermit.sdk.acceptance import Accepted, watched
from hermit.sdk.markup import Part, render

CALL_SECONDS = 180
LONGEST_WAIT = 120.0
PLUGIN_FAULTS = 3
TRACED_ATTEMPTS = 20
RENDERED_ON_LOOP = 10_000
INCOMPLETE = "Sorry, part of this answer couldn't be delivered."
_OUTAGES = (OSError, aiohttp.ClientError, StorageError)
"""Any other error that a plugin lets through may be its own bug, after a send that arrived."""


class PluginFailed(Exception):
    """It may have sent the message, so no other way of sending it is tried."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"The channel's plugin failed, and the outcome is unknown: {cause}")


class Delivery:
    def __init__(self, claim: Claim, shown: str | None) -> None:
        self._claim = claim
        self._progress = claim.progress
        self._shown = UNKNOWN if shown is None else shown

    async def run(self) -> None:
        """Raises `Refused`, `Expired` or `Parked` if it cannot finish."""
        try:
            await self._send_all()
        except (Refused, PluginFailed):
            if self._progress.sent:
                await self._apologise()
            raise

    async def _send_all(self) -> None:
        claim, progress = self._claim, self._progress
        parts = await self._parts()
        if progress.preview or progress.opening:
            await self._take_over_preview(parts[0] if parts else None)
            if progress.skip:
                parts = await self._parts()
        files = []
        if claim.work.files and claim.work.status == "sending":
            files = [file for file in attachments.listed(claim) if file["outgoing"]]
        total, first = len(parts) + len(files), progress.sent
        for index in range(first, total):
            if index:
                await claim.save()
            what = f"Part {index + 1} of {total}" if total > 1 else "The reply"
            if index < len(parts):
                ref = await self._put(what, claim.outgoing(parts[index], index), _send)
                progress.refs += [ingress.key(ref)] if ref else []
            else:
                await self._send_file(what, files[index - len(parts)], index)
            progress.sent = index + 1

    async def _parts(self) -> list[Part]:
        _, handle = await self._claim.line()
        text = self._claim.work.reply
        if skip := self._progress.skip:
            text = text.strip()[skip:]
        if len(text) > RENDERED_ON_LOOP:
            return await asyncio.to_thread(render, text, handle.text)
        return render(text, handle.text)

    async def _take_over_preview(self, part: Part | None) -> None:
        """Turn it into the first part; failing that, keep what it shows, or remove it."""
        claim, progress = self._claim, self._progress
        with suppress(Refused):
            if not progress.preview:
                await self._find_preview(part or Part("…", "…"))
        if not progress.preview:
            progress.opening = False
            return
        ways = [self._finish_stream, self._edit] if progress.native else [self._edit]
        for way in ways if part else ():
            assert part
            with suppress(Refused):
                await self._put("The preview's final text", claim.outgoing(part), way)
                progress.refs.append(ingress.key(progress.preview))
                progress.preview, progress.sent = "", 1
                return
        if progress.native and self._shown and claim.work.reply.strip().startswith(self._shown):
            progress.skip = len(self._shown)
            claim.note("preview", "It cannot be changed any more; sending what it lacks.")
        else:
            with suppress(Refused, PluginFailed):
                await self._persist("The preview's removal", self._delete)
        progress.preview = ""
        await claim.save()

    async def _find_preview(self, part: Part) -> None:
        """Repeating its idempotency key gives its reference, or opens it now."""
        message, progress = self._claim.outgoing(part, preview=True), self._progress

        def start(handle: ChannelHandle) -> Awaitable[str]:
            native = handle.stream if progress.native else None
            return native.start(message) if native else _send(handle, message)

        progress.preview = str(await self._persist("The preview", start))
        progress.opening, self._shown = False, UNKNOWN

    async def _finish_stream(self, handle: ChannelHandle, message: Outgoing) -> None:
        if handle.stream is None:
            raise Refused("The channel no longer streams.")
        try:
            await handle.stream.finish(self._progress.preview, message, self._shown)
        except RetryLater as error:
            if error.outcome_unknown:
                self._shown = UNKNOWN
            raise

    async def _edit(self, handle: ChannelHandle, message: Outgoing) -> None:
        if handle.edit is None:
            raise Refused("The channel cannot edit messages.")
        await handle.edit(self._progress.preview, message)

    async def _delete(self, handle: ChannelHandle) -> None:
        if handle.delete is None:
            raise Refused("The channel cannot delete messages.")
        await handle.delete(self._claim.envelope.address, self._progress.preview)

    async def _send_file(self, what: str, stored: dict[str, Any], index: int) -> None:
        file = OutgoingFile(
            address=self._claim.envelope.address,
            name=stored["name"],
            media_type=stored["media_type"],
            data=await attachments.patiently(self._claim, lambda: attachments.read(stored["path"])),
            key=self._claim.key(index),
        )

        async def send(handle: ChannelHandle) -> None:
            if handle.send_file:  # otherwise the text has said so
                await handle.send_file(file)

        await self._persist(f"{what} ({file.name})", send)

    async def _apologise(self) -> None:
        _, handle = await self._claim.line()
        message = self._claim.outgoing(Part(INCOMPLETE, INCOMPLETE), self._progress.sent)
        with suppress(Exception):
            async with asyncio.timeout(CALL_SECONDS):
                await _send(handle, replace(message, formatted=False, key=self._claim.key("x")))

    async def _put(
        self,
        what: str,
        message: Outgoing,
        way: Callable[[ChannelHandle, Outgoing], Awaitable[str | None]],
    ) -> str:
        try:
            return await self._persist(what, lambda handle: way(handle, message))
        except MarkupRefused:
            plain = replace(message, text=message.source, formatted=False)
            return await self._persist(f"{what}, as plain text", lambda handle: way(handle, plain))

    async def _persist(self, what: str, call: Callable[[ChannelHandle], Awaitable[Any]]) -> str:
        """Make one platform call until it succeeds or is refused. Gives its reference, if any."""
        claim, attempts, faults = self._claim, 0, 0
        while True:
            line, handle = await claim.line()
            claim.gateway.node.check(claim.work.holder)
            attempts += 1
            try:
                async with asyncio.timeout(CALL_SECONDS):
                    result = await watched(call(handle))
            except Accepted as accepted:
                cause = describe(accepted.__cause__ or accepted)
                claim.note("sent", f"{what}. It was accepted, so it is not sent again: {cause}")
                line.health.sent()
                return ""
            except NeedsSetup as error:
                if claim.gateway.pool.lines.get(line.id) is not line:
                    continue  # it was the old credentials that were refused
                line.health.announce_sign_out(describe(error))
                raise Parked(
                    f"Waiting for the channel to be signed in: {describe(error)}"
                ) from None
            except Refused as error:
                claim.note("send_refused", f"{what}: {describe(error)}")
                raise
            except asyncio.CancelledError:
                claim.note("send_failed", f"{what}: cut short, outcome unknown.")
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
                line.health.sent()
                return result or ""

            wait = backoff(attempts, LONGEST_WAIT, failure.retry_after)
            line.pause_previews(failure.retry_after or 0)
            await self._record(what, attempts, failure, handle)
            if time.time() + wait > claim.work.expires_at:
                raise Expired(f"It could not be delivered in time: {describe(failure)}")
            if await wait_for(line.interrupted, wait) and claim.gateway.draining.is_set():
                raise Parked("Hermit was stopping. It goes on after the restart.")
            await claim.save()  # The turn may have been erased or withdrawn meanwhile.

    async def _record(
        self, what: str, attempts: int, failure: RetryLater, handle: ChannelHandle
    ) -> None:
        claim, cause = self._claim, describe(failure)
        if failure.outcome_unknown and not handle.idempotent_sends:
            cause += " (outcome unknown: it is sent again, and may arrive twice)"
        if attempts <= TRACED_ATTEMPTS or attempts % TRACED_ATTEMPTS == 0:
            claim.note("send_failed", f"{what}, attempt {attempts}: {cause}")
        if claim.work.status == "sending" and claim.work.kind == "message":
            claim.work.reason = f"Sending is being retried: {cause}"
        await claim.save()


def _send(handle: ChannelHandle, message: Outgoing) -> Awaitable[str]:
    if handle.send is None:
        raise Refused("The channel cannot send messages.")
    return handle.send(message)
