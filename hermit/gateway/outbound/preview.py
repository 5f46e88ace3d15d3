"""Shows an answer as it grows, paced to what the platform allows. A preview may always fail."""

import asyncio
from dataclasses import replace

from hermit.gateway.answer import Answer
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.claim import Claim
from hermit.gateway.node import ClaimLost
from hermit.logs import describe
from hermit.sdk import ChannelHandle, MarkupRefused, Outgoing, Refused, RetryLater
from hermit.sdk.acceptance import Accepted, watched
from hermit.sdk.markup import render_first

FIRST_DUE = 0.7
"""An answer that is complete by then costs one platform call."""
TYPING_SECONDS = 4.5
CALL_SECONDS = 15
UNKNOWN = "\uffff"
"""In place of what a native stream shows, when that is not known. No answer starts with it."""


class Preview:
    def __init__(
        self, claim: Claim, channel: RunningChannel, handle: ChannelHandle, answer: Answer
    ) -> None:
        self.shown = UNKNOWN if claim.progress.preview else ""
        """The source that the platform has confirmed."""
        self.answer_shown = ""
        """The same without tool progress, if it is in a message that stays."""
        self._claim = claim
        self._channel = channel
        self._handle = handle
        self._answer = answer
        self._task: asyncio.Task[None] | None = None
        self._timer = asyncio.get_running_loop().call_later(FIRST_DUE, self._begin)

    async def close(self) -> None:
        """Waits for a call in flight, since a message that it opens must be taken over."""
        self._timer.cancel()
        if self._task:
            self._closed = True
            if not self._opening_or_editing:
                self._task.cancel()
            await asyncio.wait([self._task])

    def abandon(self) -> None:
        self._timer.cancel()
        if self._task and not self._task.cancelling() and self._task.cancel():
            progress = self._claim.progress
            if self._opening_or_editing and not (progress.preview or progress.opening):
                self._claim.note(
                    "preview", "Cut short: outcome unknown, so one may be left.", uncertain=True
                )
        self._task = None  # its traceback leads back here, and would keep the turn in memory

    def _begin(self) -> None:
        handle, progress = self._handle, self._claim.progress
        ways = {"stream": handle.stream, "draft": handle.draft, "edit": handle.edit}
        if handle.can_stream and not handle.can_stream(self._claim.envelope.address):
            del ways["stream"]
        self._ways = [name for name, method in ways.items() if method]
        if progress.preview:
            self._ways = [] if progress.native else [way for way in self._ways if way == "edit"]
        self._closed = False
        self._opening_or_editing = False
        self._formatted = True
        self._count = 0
        self._typing_at = float("-inf")
        self._rendered: tuple[int, str] | None = None
        self._task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        claim, handle = self._claim, self._handle
        pace = handle.group_preview_interval if claim.turn.is_group else handle.preview_interval
        while not self._channel.interrupted.is_set():
            wait = pace
            try:
                claim.check()
                await self._tick()
            except ClaimLost:
                return
            except RetryLater as error:
                wait = max(pace, error.retry_after or 0)
                self._channel.pacer.pause_previews(error.retry_after or 0)
            except MarkupRefused:
                self._formatted = False
            except Exception as error:
                claim.note("preview", f"Given up: {describe(error)}")
                self._ways = [] if claim.progress.preview else self._ways[1:]
            finally:
                self._opening_or_editing = False
            if self._closed:
                return
            await asyncio.sleep(wait)

    async def _tick(self) -> None:
        answer, handle = self._answer, self._handle
        # Only the first message is previewed, and text this far on no longer changes it.
        state = (min(answer.length, 3 * handle.text.limit), answer.tool)
        spent = handle.max_previews is not None and self._count >= handle.max_previews
        if self._ways and not spent and any(state) and state != self._rendered:
            if not self._channel.pacer.may_preview(handle):
                return
            if message := self._message():
                await self._show(message)
                self._rendered, self._count = state, self._count + 1
                return
            self._rendered = state
        now = asyncio.get_running_loop().time()
        due = now - self._typing_at >= TYPING_SECONDS and not self.shown
        if handle.typing and due and self._channel.pacer.may_preview(handle):
            self._typing_at = now
            try:
                async with asyncio.timeout(CALL_SECONDS):
                    await handle.typing(self._claim.envelope.address)
            except (Refused, TimeoutError):
                self._typing_at = float("inf")

    def _message(self) -> Outgoing | None:
        text, tool = self._answer.text(), self._answer.tool
        self._without_tool = text
        native = self._ways[0] == "stream"
        if tool and not native:
            text += f"\n\nRunning `{tool.replace('`', '')}`…"
        part = render_first(text, self._handle.text)
        if part is None or part.source == self.shown:
            return None
        if native and not part.source.startswith(self.shown):
            return None
        message = self._claim.outgoing(part, preview=True)
        return message if self._formatted else replace(message, text=part.source, formatted=False)

    async def _show(self, message: Outgoing) -> None:
        handle, progress, way = self._handle, self._claim.progress, self._ways[0]
        self._opening_or_editing = True
        if way != "draft" and not progress.preview:
            await self._open(message, native=way == "stream")
            return
        try:
            async with asyncio.timeout(CALL_SECONDS):
                if way == "draft" and handle.draft:
                    await handle.draft(message)
                elif way == "stream" and handle.stream:
                    await handle.stream.update(progress.preview, message, self.shown)
                elif handle.edit:
                    await handle.edit(progress.preview, message)
        except Exception as error:
            if _may_have_happened(error):
                self.shown = UNKNOWN
            raise
        self._confirm(message)

    async def _open(self, message: Outgoing, native: bool) -> None:
        claim, handle, progress = self._claim, self._handle, self._claim.progress
        start = handle.stream.start if native and handle.stream else handle.send
        assert start
        repeat = progress.opening
        if handle.idempotent_sends and not repeat:
            progress.opening, progress.native = True, native
            await claim.save()
        try:
            async with asyncio.timeout(CALL_SECONDS):
                progress.preview = str(await watched(start(message)))
        except Accepted as accepted:
            # It cannot be changed without its reference, so the answer follows as a new message.
            claim.note("preview", f"Shown, and left: {describe(accepted.__cause__ or accepted)}")
            progress.opening, self._ways = False, []
            await claim.save()
            return
        except Exception as error:
            if not _may_have_happened(error):
                progress.opening = repeat
            elif not handle.idempotent_sends:
                claim.note(
                    "preview",
                    f"Outcome unknown, so one may be left: {describe(error)}",
                    uncertain=True,
                )
                self._ways = []
            raise
        progress.opening, progress.native = False, native
        self._confirm(message)
        if repeat:
            self.shown = UNKNOWN
        claim.note("preview", "Shown.")
        await claim.save()

    def _confirm(self, message: Outgoing) -> None:
        self.shown = message.source
        if self._claim.progress.preview:
            self.answer_shown = message.source[: len(self._without_tool.strip())]


def _may_have_happened(error: Exception) -> bool:
    if isinstance(error, RetryLater):
        return error.outcome_unknown
    return not isinstance(error, Refused)
