"""Files that an operator or an agent sends of its own accord."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from agents.progress import StoredFile
from agents.writes import delete_files, file_mark
from hermit import disk
from hermit.actions.inputs import FileIn
from hermit.errors import Unavailable
from hermit.logs import describe


@contextmanager
def stored(channel_id: str, files: Sequence[FileIn]) -> Iterator[list[StoredFile]]:
    """Those that are still in the list afterwards are deleted: clear it once a turn lists them."""
    kept: list[StoredFile] = []
    mark = file_mark() if files else ""
    try:
        for file in files:
            try:
                disk.require_room(Path(settings.MEDIA_ROOT), len(file.data))
                wanted = f"{channel_id}/{mark}sent-{secrets.token_hex(12)}"
                path = default_storage.save(wanted, ContentFile(file.data))
            except Exception as error:
                raise Unavailable(f"{file.name} could not be stored: {describe(error)}") from None
            about = StoredFile(
                name=file.name,
                media_type=file.media_type,
                size=len(file.data),
                path=path,
                outgoing=True,
            )
            kept.append(about)
        yield kept
    finally:
        delete_files(kept)
