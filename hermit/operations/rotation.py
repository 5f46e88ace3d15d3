"""Encrypting everything under a new secret key."""

import secrets
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import connection, transaction

from agents.models import Installation
from hermit import environment, installation
from hermit.changes import announce
from hermit.disk import write_key
from hermit.errors import Invalid
from hermit.vault import SealedField, Vault, check_key, vault

NEW_KEY = "HERMIT_NEW_SECRET_KEY"
BATCH = 1000


def rotate() -> int:
    """Gives the number of values. One transaction holds them all, and the key's fingerprint.

    The new key is on disk before the commit, so whenever this is cut off, one of the two keys
    opens the data, and running it again finishes the job.
    """
    key_file, staged = environment.secret_key_file(), environment.staged_key_file()
    in_file, new_key = not environment.text("HERMIT_SECRET_KEY"), environment.secret(NEW_KEY)
    if not (in_file or new_key):
        raise Invalid(f"The key is set by HERMIT_SECRET_KEY, so put the new one in {NEW_KEY}.")
    if new_key == settings.SECRET_KEY:
        raise Invalid(f"{NEW_KEY} is the key that is already in use.")
    with installation.exclusively():
        stored = installation.stored_fingerprints()
        if not stored:
            raise Invalid(f"There is no data in {settings.HERMIT_HOME}. Check HERMIT_HOME.")
        count = 0
        begun = staged.read_text() if in_file and staged.exists() else new_key
        if stored != [Vault(begun).fingerprint]:
            check_key(stored[0])
            installation.migrate()
            new_key = new_key or secrets.token_urlsafe(48)
            if in_file:
                write_key(staged, new_key)
            count = _reseal(vault(), Vault(new_key))
        if in_file:
            staged.replace(key_file)
        if connection.vendor == "sqlite":  # free pages hold what the old key can read
            connection.cursor().execute("VACUUM")
    return count


def _reseal(old: Vault, new: Vault) -> int:
    fields = (field for model in apps.get_models() for field in model._meta.local_fields)
    sealed = [field for field in fields if isinstance(field, SealedField)]
    with transaction.atomic():
        count = sum(_reseal_column(field, old, new) for field in sealed)
        Installation.objects.update(key_fingerprint=new.fingerprint)
        Session.objects.all().delete()
        announce("installation.rotate_key")
    return count


def _reseal_column(field: SealedField, old: Vault, new: Vault) -> int:
    """In SQL, since the field itself knows only the current key."""
    meta = field.model._meta
    table, key, column = (
        connection.ops.quote_name(str(name))
        for name in (meta.db_table, meta.pk.column, field.column)
    )
    select = f"SELECT {key}, {column} FROM {table} WHERE {column} IS NOT NULL"
    order = f"ORDER BY {key} LIMIT {BATCH}"
    count = 0
    with connection.cursor() as cursor:
        cursor.execute(f"{select} {order}")
        rows: list[Any]
        while rows := cursor.fetchall():
            cursor.executemany(
                f"UPDATE {table} SET {column} = %s WHERE {key} = %s",
                [(new.seal(old.unseal(bytes(sealed))), row_id) for row_id, sealed in rows],
            )
            count += len(rows)
            cursor.execute(f"{select} AND {key} > %s {order}", [rows[-1][0]])
    return count
