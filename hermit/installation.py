"""Gets the data ready to serve: one server to a folder, current tables, and the right key."""

import pkgutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.db import connection
from filelock import FileLock, Timeout

from agents.models import Installation
from hermit import environment, stores
from hermit.environment import BadSetting, NoInstallation
from hermit.logs import describe
from hermit.vault import check_key, vault


class DatabaseFailed(BadSetting):
    def __init__(self, error: Exception) -> None:
        super().__init__(f"The database failed, so Hermit cannot start: {describe(error)}")


def exclusively() -> AbstractContextManager[None]:
    """Refuses while any process serves this data, and keeps them from starting."""
    if not settings.HERMIT_SCALED_OUT:
        return data_folder()
    from hermit.gateway.cluster import admission

    return admission.alone()


@contextmanager
def data_folder() -> Iterator[None]:
    """Hold the data folder. The operating system lets go of it if the process dies."""
    environment.make_home()
    lock = FileLock(settings.HERMIT_HOME / "serve.lock", blocking=False, thread_local=False)
    try:
        held = lock.acquire()
    except Timeout:
        raise BadSetting(
            f"Another Hermit is already serving from {settings.HERMIT_HOME}. "
            "Stop it, or give this one its own HERMIT_HOME."
        ) from None
    with held:
        yield


def exists() -> bool:
    """Whether Hermit has been started on this data. Asking creates nothing."""
    if settings.HERMIT_SCALED_OUT:
        from hermit.gateway.cluster import admission

        admission.reach()
    return settings.HERMIT_HOME.is_dir() and bool(stored_fingerprints())


def require() -> None:
    if exists():
        return
    if settings.HERMIT_SCALED_OUT and settings.HERMIT_HOME.is_dir():
        raise BadSetting(
            f"There is no Hermit installation in the database that {stores.DATABASE} names. "
            f"Set that and HERMIT_HOME (now {settings.HERMIT_HOME}) as the server has them."
        )
    raise NoInstallation


def prepare() -> None:
    """Creates the installation if there is none."""
    environment.make_home()
    if not settings.HERMIT_SCALED_OUT:
        _load_key()
        return _set_up()
    from hermit.gateway.cluster import admission

    with admission.one_at_a_time():
        _load_key()
        # A process that will be refused must not migrate.
        for fingerprint in stored_fingerprints():
            check_key(fingerprint)
        admission.check_plugins()
        return _set_up()


def pending_migrations() -> set[tuple[str, str]]:
    return _migration_names() - _applied_migrations()


def migrate() -> None:
    if pending_migrations():
        from django.core.management import call_command

        call_command("migrate", verbosity=0, skip_checks=True)


def stored_fingerprints() -> list[str]:
    """None before the first start."""
    # Connecting to SQLite would create its file.
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        return []
    if Installation._meta.db_table not in connection.introspection.table_names():
        return []
    return list(Installation.objects.values_list("key_fingerprint", flat=True))


def _load_key() -> None:
    """Only a first start makes one. Another process may have made it since this one began."""
    if not stored_fingerprints():
        environment.store_secret_key()
    settings.SECRET_KEY = environment.secret_key()
    vault.cache_clear()


def _set_up() -> None:
    migrate()
    fingerprint = vault().fingerprint
    row, _ = Installation.objects.get_or_create(id=1, defaults={"key_fingerprint": fingerprint})
    check_key(row.key_fingerprint)


def _migration_names() -> set[tuple[str, str]]:
    """From file names alone: loading the migrations would slow every start."""
    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path, "migrations"))])
    }


def _applied_migrations() -> set[tuple[str, str]]:
    if "django_migrations" not in connection.introspection.table_names():
        return set()
    with connection.cursor() as cursor:
        cursor.execute("SELECT app, name FROM django_migrations")
        return set(cursor.fetchall())
