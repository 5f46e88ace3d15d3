"""One zip file with the database, the files, the config and the single-file plugins."""

import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from pydantic import BaseModel

from channel_plugins import sources
from hermit import __version__, environment, installation
from hermit.changes import announce
from hermit.errors import Conflict
from hermit.operations import dumps
from hermit.vault import check_key

MANIFEST, DATABASE, KEY = "backup.json", "database", "secret.key"
PARTS = ("config.json", sources.FOLDER, "channels", "agents", "files")
"""Of the data folder."""


class Manifest(BaseModel):
    version: str
    made_at: float
    vendor: str
    key_fingerprint: str
    migrations: list[tuple[str, str]]


def make(target: Path, *, with_key: bool) -> bool:
    """Whether it holds the secret key, which it never does if that comes from the environment."""
    if target.exists() or target.is_symlink():
        raise Conflict(f"{target} already exists.")
    stored = installation.stored_fingerprints()
    if with_key := with_key and not environment.text("HERMIT_SECRET_KEY"):
        check_key(stored[0])
    manifest = Manifest(
        version=__version__,
        made_at=time.time(),
        vendor=connection.vendor,
        key_fingerprint=stored[0],
        migrations=list(MigrationRecorder(connection).applied_migrations()),
    )
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".hermit-backup-") as folder:
        database, draft = Path(folder, DATABASE), Path(folder, "draft")
        # The database first, so that every finished turn's files are there to be copied.
        dumps.dump(database)
        draft.touch(0o600)
        with zipfile.ZipFile(
            draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
            archive.write(database, DATABASE)
            if with_key:
                archive.write(environment.secret_key_file(), KEY)
            for path in _files(settings.HERMIT_HOME):
                with suppress(FileNotFoundError):  # erased meanwhile
                    archive.write(path, path.relative_to(settings.HERMIT_HOME))
        draft.replace(target)
    # A backup comes before an upgrade, so it migrates nothing, and the log may not be there yet.
    if not installation.pending_migrations():
        announce("installation.back_up", target.name)
    return with_key


def _files(home: Path) -> Iterator[Path]:
    for part in (home / name for name in PARTS):
        found = part.rglob("*") if part.is_dir() else [part]
        yield from (path for path in found if path.is_file() and "__pycache__" not in path.parts)
