"""Files on their way through Django's storage. Its turn lists a file before it is written."""

import asyncio
import io
import itertools
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import IO, TYPE_CHECKING, Any, TypeVar

import orjson
from django.core.files import File as StorageFile
from django.core.files.storage import default_storage

from agents.ledger import work as ledger
from hermit.gateway.backoff import backoff
from hermit.gateway.claim import Claim, Expired
from hermit.gateway.ingress import one_line
from hermit.gateway.node import ClaimLost
from hermit.logs import describe
from hermit.sdk import Attachment, ChannelHandle, File, ReceivedFile, Refused, RetryLater

if TYPE_CHECKING:
    from hermit.gateway.pool import LiveAgent

T = TypeVar("T")

MAX_DOWNLOAD_BYTES = 25 << 20
MAX_DOWNLOADS = 20
DOWNLOAD_ATTEMPTS = 3
LONGEST_STORE_WAIT = 30.0
LONGEST_WRITE_WAIT = 3.0
"""For a turn that is told to stop while it stores a file."""
_PICTURES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_TOO_LARGE = f"It is over {MAX_DOWNLOAD_BYTES >> 20} MiB."


async def read(path: str) -> bytes:
    def whole() -> bytes:
        with default_storage.open(path) as file:
            data: bytes = file.read()
            return data

    return await asyncio.to_thread(whole)


async def patiently(claim: Claim, use: Callable[[], Awaitable[T]]) -> T:
    """Outlasts a store that is down or full, for as long as the reply is wanted."""
    for failures in itertools.count(1):
        try:
            return await use()
        except (FileNotFoundError, ClaimLost):
            raise
        except Exception as error:
            if time.time() > claim.work.expires_at:
                raise Expired(f"The file store failed: {describe(error)}") from None
            if failures == 1:
                claim.note("waiting", f"For the file store: {describe(error)}")
                await claim.save()
            await asyncio.sleep(backoff(failures, LONGEST_STORE_WAIT))
    raise AssertionError


def listed(claim: Claim) -> list[dict[str, Any]]:
    return orjson.loads(claim.work.files) if claim.work.files else []


async def fetch(
    claim: Claim, agent: "LiveAgent", handle: ChannelHandle
) -> tuple[list[ReceivedFile], list[str], list[str]]:
    """The files that the agent takes, transcripts of voice notes, and what it cannot be given."""
    files, transcripts, unreadable = [], [], []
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

                said = await transcript(transcribe, file, claim.gateway.http)
                transcripts.append(f"[Voice note] {said}")
            else:
                files.append(file)
            claim.note("file", f"{attachment.name}: {file.size:,} bytes.")
        except ClaimLost:
            raise
        except Exception as error:
            claim.note("file_unread", f"{attachment.name}: {describe(error)}")
            unreadable.append(f"the file {attachment.name}")
    return files, transcripts, unreadable


async def keep_for_sending(claim: Claim, files: Sequence[File], handle: ChannelHandle) -> str:
    """Store the agent's files. Gives text to add to the answer if the channel cannot send them."""
    if claim.work.files:
        for earlier in (file for file in listed(claim) if file["outgoing"]):
            # Of a start that did not finish. They would be sent with this answer.
            await patiently(claim, partial(_discard, claim, earlier["path"]))
    for number, file in enumerate(files):
        await patiently(claim, partial(_keep_outgoing, claim, number, file))
    if not files or handle.send_file:
        return ""
    names = ", ".join(one_line(file.name) for file in files)
    return f"\n\n(Files cannot be sent in this chat: {names})"


async def _keep_outgoing(claim: Claim, number: int, file: File) -> None:
    name = one_line(file.name) or "file"
    await _keep(claim, f"out-{number}", name, file.media_type, io.BytesIO(file.data))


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
                media_type = _true_type(attachment.media_type, spool)
                return await _keep(claim, slot, attachment.name, media_type, spool)
            except RetryLater as error:
                if attempt == DOWNLOAD_ATTEMPTS:
                    raise
                await asyncio.sleep(backoff(attempt, 10, error.retry_after))
                attempt += 1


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


async def _keep(
    claim: Claim, slot: str, name: str, media_type: str, content: IO[bytes]
) -> ReceivedFile:
    """The path holds nothing that a sender chose, and a turn that runs again reuses it."""
    work = claim.work
    path, size = f"{work.channel_id}/{work.id}-{slot}", content.seek(0, io.SEEK_END)
    entry = {
        "name": name,
        "media_type": media_type,
        "size": size,
        "path": path,
        "outgoing": slot.startswith("out"),
    }
    _list(claim, path, entry)
    # A thread cannot be cancelled, so what must follow the write goes on even if the turn stops.
    writing = asyncio.ensure_future(_write(claim, path, content))
    try:
        await asyncio.shield(writing)
    except asyncio.CancelledError:
        await asyncio.wait([writing], timeout=LONGEST_WRITE_WAIT)
        raise
    return ReceivedFile(name=name, media_type=media_type, size=size, read=partial(read, path))


async def _write(claim: Claim, path: str, content: IO[bytes]) -> None:
    def save() -> None:
        default_storage.delete(path)
        if (saved := default_storage.save(path, StorageFile(content))) != path:
            default_storage.delete(saved)  # another start of this turn has just written it

    await claim.save()
    try:
        await asyncio.to_thread(save)
    except Exception:
        await _discard(claim, path)
        await claim.save()
        raise
    if await claim.read(ledger.outcome, claim.work.id) is None:
        await _discard(claim, path)  # the turn was erased meanwhile
        raise ClaimLost


async def _discard(claim: Claim, path: str) -> None:
    await asyncio.to_thread(default_storage.delete, path)
    _list(claim, path)


def _list(claim: Claim, path: str, *entries: dict[str, Any]) -> None:
    """Put these in place of the path's entry."""
    files = [*(file for file in listed(claim) if file["path"] != path), *entries]
    claim.work.files = orjson.dumps(files).decode() if files else ""
