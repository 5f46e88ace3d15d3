"""Fetches the files that came with a message, as far as the agent takes them."""

import asyncio
import tempfile
from functools import partial
from typing import IO

from hermit.gateway import files
from hermit.gateway.backoff import backoff
from hermit.gateway.channels.pool import RunningAgent
from hermit.gateway.claim import Claim
from hermit.gateway.node import ClaimLost
from hermit.logs import describe
from hermit.sdk import Attachment, ChannelHandle, Http, ReceivedFile, Refused, RetryLater

MAX_DOWNLOAD_BYTES = 25 << 20
MAX_DOWNLOADS = 20
DOWNLOAD_ATTEMPTS = 3
_PICTURES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_TOO_LARGE = f"It is over {MAX_DOWNLOAD_BYTES >> 20} MiB."


async def fetch(
    claim: Claim, agent: RunningAgent, handle: ChannelHandle, http: Http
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
            file = await _download(claim, handle, attachment, f"in-{number}")
            if transcribe:
                from agents.backends.transcription import transcript

                transcripts.append(f"[Voice note] {await transcript(transcribe, file, http)}")
            else:
                taken.append(file)
            claim.note("file", f"{attachment.name}: {file.size:,} bytes.")
        except ClaimLost:
            raise
        except Exception as error:
            claim.note("file_unread", f"{attachment.name}: {describe(error)}")
            unreadable.append(f"the file {attachment.name}")
    return taken, transcripts, unreadable


async def _download(
    claim: Claim, handle: ChannelHandle, attachment: Attachment, slot: str
) -> ReceivedFile:
    if handle.download is None:
        raise Refused("The channel cannot download files.")
    if (attachment.size or 0) > MAX_DOWNLOAD_BYTES:
        raise Refused(_TOO_LARGE)
    attempt = 1
    while True:
        with tempfile.SpooledTemporaryFile(256 << 10) as spool:
            try:
                async for chunk in handle.download(attachment):
                    if spool.tell() + len(chunk) > MAX_DOWNLOAD_BYTES:
                        raise Refused(_TOO_LARGE)
                    spool.write(chunk)
            except RetryLater as error:
                if attempt == DOWNLOAD_ATTEMPTS:
                    raise
                await asyncio.sleep(backoff(attempt, 10, error.retry_after))
                attempt += 1
                continue
            name, media_type = attachment.name, _true_type(attachment.media_type, spool)
            stored = await files.keep(claim, slot, name, media_type, spool)
            read = partial(files.read, stored["path"])
            return ReceivedFile(name=name, media_type=media_type, size=stored["size"], read=read)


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
