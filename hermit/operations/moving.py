"""Copies an embedded installation, whatever models it has, into an empty PostgreSQL database."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from django.apps import apps
from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage
from django.db import connection, connections, transaction
from django.db.models import AutoField, Model

from agents.models import Agent, Installation
from hermit import installation, stores
from hermit.environment import SQLITE_FILE, BadSetting
from hermit.gateway.cluster import admission
from hermit.logs import describe
from hermit.vault import check_key

SOURCE = "embedded"


class Moved(NamedTuple):
    rows: int
    files: int
    kept: Path


def move() -> Moved:
    """All or nothing: after a failure, the embedded installation is as it was."""
    path = settings.HERMIT_HOME / SQLITE_FILE
    with installation.data_folder(), admission.alone():
        _open_source(path)
        check_key(Installation.objects.using(SOURCE).get().key_fingerprint)
        installation.migrate()
        models = [
            model
            for model in apps.get_models(include_auto_created=True)
            if model._meta.managed and not model._meta.proxy and model._meta.app_label != "cluster"
        ]
        _refuse_if_used()
        files = _copy_files()
        tables = ", ".join(connection.ops.quote_name(model._meta.db_table) for model in models)
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(f"TRUNCATE {tables}")  # of the defaults that a first start leaves
            rows = sum(map(_copy, models))
            cursor.execute("ANALYZE")
        with connections[SOURCE].cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        connections[SOURCE].close()
        # So that a start without the two URLs cannot answer the same messages again.
        return Moved(rows, files, path.rename(path.with_name("hermit.moved.sqlite3")))


def _open_source(path: Path) -> None:
    """It is migrated first, by a process for which it is the only database."""
    env = {k: v for k, v in os.environ.items() if k not in (stores.DATABASE, stores.REDIS)}
    command = [sys.executable, "-m", "django", "migrate", "--skip-checks"]
    migration = subprocess.run(command, env=env, capture_output=True, text=True)
    if migration.returncode:
        raise BadSetting(f"{path} cannot be read: {migration.stderr.splitlines()[-1]}")
    source = {"ENGINE": "django.db.backends.sqlite3", "NAME": path}
    connections.settings[SOURCE] = connections.configure_settings({"default": source})["default"]


def _refuse_if_used() -> None:
    if Agent.objects.exists() or apps.get_model(settings.AUTH_USER_MODEL).objects.exists():
        raise BadSetting(
            "The PostgreSQL database already has agents or operators. "
            f"Point {stores.DATABASE} at an empty database."
        )


def _copy(model: type[Model]) -> int:
    """Foreign keys are checked at the commit, so tables may come in any order."""
    fields = [field for field in model._meta.local_concrete_fields if not field.generated]
    quote, count, target = connection.ops.quote_name, 0, connections["default"]
    table, columns = quote(model._meta.db_table), ", ".join(quote(str(f.column)) for f in fields)
    rows = model._base_manager.using(SOURCE).values_list(*(f.attname for f in fields)).order_by()
    with connection.cursor() as cursor:
        with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
            for row in rows.iterator(200):
                pairs = zip(fields, map(_without_nul, row), strict=True)
                copy.write_row([field.get_db_prep_save(value, target) for field, value in pairs])
                count += 1
        if isinstance(key := model._meta.pk, AutoField) and (last := _last_id(model)):
            sequence = "SELECT setval(pg_get_serial_sequence(%s, %s), %s)"
            cursor.execute(sequence, [table, key.column, last])
    return count


def _without_nul(value: Any) -> Any:
    return value.replace("\0", "") if isinstance(value, str) else value


def _last_id(model: type[Model]) -> int:
    """The highest ever given: cursors and idempotency keys outlast the rows that they name."""
    with connections[SOURCE].cursor() as cursor:
        cursor.execute(
            "SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [model._meta.db_table]
        )
        return cursor.fetchone()[0] or 0


def _copy_files() -> int:
    if isinstance(default_storage, FileSystemStorage):
        return 0
    count, root = 0, Path(settings.MEDIA_ROOT)
    for path in filter(Path.is_file, root.rglob("*")):
        name = path.relative_to(root).as_posix()
        try:
            with path.open("rb") as content:
                default_storage.save(name, File(content))
        except Exception as error:
            raise BadSetting(f"{stores.STORAGE}: cannot copy {name}: {describe(error)}") from None
        count += 1
    return count
