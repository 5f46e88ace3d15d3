"""A turn's files in Django's storage. The turn lists a file before it is written."""

import asyncio
import io
import itertools
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import IO, TypeVar

from django.core.files import File as StorageFile
from django.core.files.storage import default_storage

from agents.progress import StoredFile
from agents.store import outcomes
from hermit.gateway.backoff import backoff
from hermit.gateway.claim import Claim, Expired
from hermit.gateway.node import ClaimLost
from hermit.logs import describe
from hermit.sdk import File
from hermit.text import one_line

T = TypeVar("T")

LONGEST_STORE_WAIT = 30.0
LONGEST_WRITE_WAIT = 3.0
"""For a turn that is told to stop while it stores a file."""


async def read(path: str) -> bytes:
    def whole() -> bytes:
        with default_storage.open(path) as file:
            data: bytes = file.read()
            return data

    return await asyncio.to_thread(whole)


async def with_retries(claim: Claim, use: Callable[[], Awaitable[T]]) -> T:
    """Outlasts a file store that is down or full, for as long as the reply is wanted."""
    for failures in itertools.count(1):
        try:
            return await use()
        except (FileNotFoundError, ClaimLost):
            raise
        except Exception as error:
            if time.time() > claim.turn.expires_at:
                raise Expired(f"The file store failed: {describe(error)}") from None
            if failures == 1:
                claim.note("waiting", f"For the file store: {describe(error)}")
                await claim.save()
            await asyncio.sleep(backoff(failures, LONGEST_STORE_WAIT))
    raise AssertionError


async def keep_outgoing(claim: Claim, files: Sequence[File]) -> None:
    """In place of any from a start that did not finish."""

    def keep_one(slot: str, file: File) -> Awaitable[StoredFile]:
        name = one_line(file.name) or "file"
        return keep(claim, slot, name, file.media_type, io.BytesIO(file.data))

    for earlier in [file for file in claim.files if file["outgoing"]]:
        await with_retries(claim, partial(_discard, claim, earlier["path"]))
    for number, file in enumerate(files):
        await with_retries(claim, partial(keep_one, f"out-{number}", file))


async def keep(
    claim: Claim, slot: str, name: str, media_type: str, content: IO[bytes]
) -> StoredFile:
    """The path holds nothing that a sender chose, and a turn that runs again reuses it."""
    path, size = f"{claim.turn.channel_id}/{claim.turn.id}-{slot}", content.seek(0, io.SEEK_END)
    stored = StoredFile(
        name=name, media_type=media_type, size=size, path=path, outgoing=slot.startswith("out")
    )
    claim.files = [*(file for file in claim.files if file["path"] != path), stored]
    # A thread cannot be cancelled, so what must follow the write goes on even if the turn stops.
    writing = asyncio.ensure_future(_write(claim, path, content))
    try:
        await asyncio.shield(writing)
    except asyncio.CancelledError:
        await asyncio.wait([writing], timeout=LONGEST_WRITE_WAIT)
        raise
    return stored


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
    if await claim.read(outcomes.of_turn, claim.turn.id) is None:
        await _discard(claim, path)  # the turn was erased meanwhile
        raise ClaimLost


async def _discard(claim: Claim, path: str) -> None:
    await asyncio.to_thread(default_storage.delete, path)
    claim.files = [file for file in claim.files if file["path"] != path]
