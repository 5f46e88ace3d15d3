"""Fetches the files that came with a message, as far as the agent takes them."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import IO

from agents.progress import StoredFile
from hermit import disk
from hermit.gateway import files
from hermit.gateway.backoff import backoff
from hermit.gateway.channels.pool import RunningAgent
from hermit.gateway.claim import Claim
from hermit.gateway.node import ClaimLost
from hermit.gateway.room import Room
from hermit.logs import describe
from hermit.sdk import Attachment, ChannelHandle, Http, ReceivedFile, Refused, RetryLater

MAX_DOWNLOAD_BYTES = 25 << 20
MAX_DOWNLOADS = 20
DOWNLOAD_ATTEMPTS = 3
USUAL_BYTES = 2 << 20
"""Taken for a file whose size the platform does not tell."""
_PICTURES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_TOO_LARGE = f"It is over {MAX_DOWNLOAD_BYTES >> 20} MiB."


class _Larger(Exception):
    """Than the room that was taken for it."""


async def fetch(
    claim: Claim, agent: RunningAgent, handle: ChannelHandle, http: Http, room: Room
) -> tuple[list[ReceivedFile], list[str], list[str]]:
    """The files that the agent takes, transcripts of voice notes, and what it cannot be given."""
    taken, transcripts, unreadable = [], [], []
    accepts = agent.backend.accepts if agent.backend else None
    for number, attachment in enumerate(claim.envelope.attachments):
        transcribe = agent.row.transcription if attachment.media_type.startswith("audio/") else None
        try:
            if number >= MAX_DOWNLOADS:
                raise Refused(f"A turn takes {MAX_DOWNLOADS} files at most.")
            if not (transcribe or (accepts and accepts(agent.config, attachment.media_type))):
                raise Refused(f"The agent takes no {attachment.media_type} files.")
            stored = await _download(claim, handle, attachment, f"in-{number}", room)
            if transcribe:
                from agents.backends.transcription import transcript

                file = files.received(stored, partial(files.read, stored["path"]))
                async with room.holding(file.size):
                    transcripts.append(f"[Voice note] {await transcript(transcribe, file, http)}")
            else:
                taken.append(room.offer(stored))
            claim.note("file", f"{attachment.name}: {stored['size']:,} bytes.")
        except ClaimLost:
            raise
        except Exception as error:
            claim.note("file_unread", f"{attachment.name}: {describe(error)}")
            unreadable.append(f"the file {attachment.name}")
    return taken, transcripts, unreadable


async def _download(
    claim: Claim, handle: ChannelHandle, attachment: Attachment, slot: str, room: Room
) -> StoredFile:
    """It counts as memory in full, since that is what the folder for temporary files may be."""
    if stored := await files.kept_before(claim, slot, attachment.name):
        return stored
    if handle.download is None:
        raise Refused("The channel cannot download files.")
    if (attachment.size or 0) > MAX_DOWNLOAD_BYTES:
        raise Refused(_TOO_LARGE)
    expected = max(attachment.size or USUAL_BYTES, files.SMALL_BYTES)
    most, attempt = min(expected, MAX_DOWNLOAD_BYTES), 1
    while True:
        try:
            async with room.holding(most):
                with tempfile.SpooledTemporaryFile(files.SMALL_BYTES) as spool:
                    await _copy(handle.download(attachment), spool, most)
                    media_type = _true_type(attachment.media_type, spool)
                    return await files.keep(claim, slot, attachment.name, media_type, spool)
        except _Larger:
            if most == MAX_DOWNLOAD_BYTES:
                raise Refused(_TOO_LARGE) from None
            most = MAX_DOWNLOAD_BYTES  # It starts over, since nobody may wait while holding room.
        except RetryLater as error:
            if attempt == DOWNLOAD_ATTEMPTS:
                raise
            await asyncio.sleep(backoff(attempt, 10, error.retry_after))
            attempt += 1


async def _copy(chunks: AsyncIterator[bytes], spool: IO[bytes], most: int) -> None:
    async with aclosing(chunks):  # type: ignore[type-var]
        async for chunk in chunks:
            size = spool.tell() + len(chunk)
            if size > most:
                raise _Larger
            if size > files.SMALL_BYTES:
                await files.give_way()
                disk.require_room(Path(tempfile.gettempdir()), len(chunk))
            spool.write(chunk)


def _true_type(declared: str, content: IO[bytes]) -> str:
    """Some platforms do not say what format a picture has, and models refuse a wrong label."""
    if declared not in _PICTURES or not content.tell():
        return declared
    import puremagic

    content.seek(0)
    try:
        found = [match.mime_type for match in puremagic.magic_string(content.read(64))]
    except puremagic.PureError:
        return declared
    return next((media_type for media_type in found if media_type in _PICTURES), declared)
