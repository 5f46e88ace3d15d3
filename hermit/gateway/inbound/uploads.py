"""Files that come with their message. They are written first, and its commit lists them."""

import asyncio
import hashlib
import io
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from agents.progress import StoredFile
from agents.writes import delete_files
from hermit import disk
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.inbound.ingest import Ingest
from hermit.gateway.turns.downloads import MAX_DOWNLOAD_BYTES, MAX_DOWNLOADS, UPLOAD, true_type
from hermit.logs import describe
from hermit.sdk import Attachment, Message, Refused, StorageError, Upload
from hermit.text import one_line
from hermit.threads import run_file_io


async def receive(
    ingest: Ingest, channel: RunningChannel, message: Message, uploads: Sequence[Upload]
) -> None:
    if len(uploads) > MAX_DOWNLOADS or any(len(it.data) > MAX_DOWNLOAD_BYTES for it in uploads):
        most = f"{MAX_DOWNLOADS} files of {MAX_DOWNLOAD_BYTES >> 20} MiB"
        raise Refused(f"A message takes up to {most}.")
    # It goes on if the sender leaves, so that no file stays without its turn.
    await asyncio.shield(_receive(ingest, channel, message, uploads))


async def _receive(
    ingest: Ingest, channel: RunningChannel, message: Message, uploads: Sequence[Upload]
) -> None:
    stored = await run_file_io(_write, f"{channel.id}/{ingest.file_mark}", uploads)
    attachments = tuple(
        Attachment(ref={UPLOAD: it["path"]}, name=it["name"], media_type=it["media_type"])
        for it in stored
    )
    # Alone, since a turn that carried it would need copies of its files.
    message = replace(message, attachments=(*message.attachments, *attachments), alone=True)
    # After an error the commit may still have happened, so the files are left to `orphans`.
    if not (await ingest.receive(channel, message, files=stored)).lists_files:
        await run_file_io(delete_files, stored)


def _write(prefix: str, uploads: Sequence[Upload]) -> list[StoredFile]:
    stored: list[StoredFile] = []
    try:
        for upload in uploads:
            data, wanted = upload.data, f"{prefix}upload-{time.time():.0f}-{secrets.token_hex(8)}"
            disk.require_room(Path(settings.MEDIA_ROOT), len(data))
            (content := io.BytesIO(data)).seek(0, io.SEEK_END)
            about = StoredFile(
                name=one_line(upload.name) or "file",
                media_type=true_type(one_line(upload.media_type), content),
                size=len(data),
                path=default_storage.save(wanted, ContentFile(data)),
                outgoing=False,
                digest=hashlib.sha256(data).hexdigest(),
            )
            stored.append(about)
    except Exception as error:
        delete_files(stored)
        raise StorageError(f"A file could not be stored: {describe(error)}") from None
    return stored
