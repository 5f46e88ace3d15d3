"""Loads Django for a command that needs it."""

import atexit
import gc
import getpass
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import click


def load_django() -> None:
    # Imports make no garbage, and searching them for it would be a third of a command's time.
    gc.set_threshold(50_000, 10, 10)
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "hermit.settings"
    django.setup(set_prefix=False)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    """Only SQLite needs it: closing is what moves its log into the database's file."""
    from django.db import connections

    connections.close_all()
    gc.freeze()


def load_installation() -> None:
    """Loads Django, and refuses a data folder on which Hermit was never started."""
    load_django()
    from django.conf import settings
    from django.db import DatabaseError

    from hermit import installation
    from hermit.logs import describe

    try:
        installation.require()
    except DatabaseError as error:
        raise click.ClickException(
            f"The database failed, with HERMIT_HOME at {settings.HERMIT_HOME}: {describe(error)}"
        ) from None


@contextmanager
def as_operator(load: Callable[[], None] = load_installation) -> Iterator[None]:
    """Loads Django, names the system's user in the audit log, and prints refusals as one line."""
    load()
    from hermit.accounts import audit
    from hermit.errors import Problem

    name = "the command line"
    with suppress(KeyError, OSError):  # a container's user may have no name
        name = getpass.getuser()
    audit.acting(name, "cli")
    try:
        yield
    except (Problem, OSError) as error:
        raise click.ClickException(str(error)) from None
