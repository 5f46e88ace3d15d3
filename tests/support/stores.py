"""Fixtures for PostgreSQL, of which each worker has one, and Redis."""

import pytest

from tests.support import migrated, services

empty_database = pytest.mark.parametrize("template", ["template1"], ids=["empty"])


def own(kind):
    try:
        with kind() as service:
            yield service
    except services.NotInstalled as missing:
        pytest.skip(str(missing))


@pytest.fixture(scope="session")
def django_db_keepdb():
    """Django need not drop it: its file, or its whole server, ends with this process."""
    return True


@pytest.fixture(scope="session")
def postgres():
    yield from own(services.Postgres)


@pytest.fixture
def redis():
    yield from own(services.Redis)


@pytest.fixture(scope="session")
def template(postgres, tmp_path_factory):
    url = postgres.new_database()
    stores = {"HERMIT_DATABASE_URL": url, "HERMIT_REDIS_URL": "redis://127.0.0.1:1/0"}  # not used
    migrated.migrate(tmp_path_factory.mktemp("template"), **stores)
    return url.rpartition("/")[2]


@pytest.fixture
def database(postgres, template):
    """The URL of one with tables and no installation, or under `empty_database` with neither."""
    return postgres.new_database(template)
