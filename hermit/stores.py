"""Django's settings for PostgreSQL, Redis and S3, from their URLs. No message repeats a URL."""

from importlib.util import find_spec
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from hermit import environment
from hermit.environment import BadSetting
from hermit.logs import protect

DATABASE, REDIS, STORAGE = "HERMIT_DATABASE_URL", "HERMIT_REDIS_URL", "HERMIT_STORAGE_URL"
EXAMPLES = {
    DATABASE: "postgresql://user:password@host:5432/hermit",
    REDIS: "redis://:password@host:6379/0",
    STORAGE: "s3://key:secret@bucket/prefix?endpoint=https://s3.example.com&region=auto",
}
POOLED_CONNECTIONS = 10
REDIS_SECONDS = 3


def urls() -> tuple[str, str]:
    """Those of the database and of Redis: both, or neither."""
    database_url, redis_url = environment.text(DATABASE), environment.text(REDIS)
    if bool(database_url) != bool(redis_url):
        given, missing = (DATABASE, REDIS) if database_url else (REDIS, DATABASE)
        raise BadSetting(
            f"{given} is set, but {missing} is not. Scaling out takes both, such as "
            f"{missing}={EXAMPLES[missing]}. With neither, Hermit runs embedded."
        )
    return database_url, redis_url


def require(command: str) -> None:
    if not all(urls()):
        raise BadSetting(
            f"`{command}` needs {DATABASE} and {REDIS}. Without them Hermit runs embedded, "
            "and `hermit serve` does everything."
        )


def database(url: str) -> dict[str, Any]:
    import dj_database_url

    _split(DATABASE, url, "postgres", "postgresql")
    try:
        config: dict[str, Any] = dict(dj_database_url.parse(url, conn_health_checks=True))
    except ValueError:
        raise _malformed(DATABASE) from None
    if not config["NAME"]:
        raise _malformed(DATABASE)
    given = config.get("OPTIONS", {})
    config["OPTIONS"] = {
        "application_name": "hermit",
        "connect_timeout": 5,
        # A host that vanishes is noticed in seconds, not in the system's quarter of an hour.
        "keepalives_idle": 5,
        "keepalives_interval": 2,
        "tcp_user_timeout": 10_000,
        **given,
        "options": f"-c idle_in_transaction_session_timeout=10s {given.get('options', '')}",
        "pool": {
            "min_size": 1,
            "max_size": POOLED_CONNECTIONS,
            "timeout": 10,
            # Its own retries back off for minutes; the next request tries sooner.
            "reconnect_timeout": 1,
        },
    }
    return config


def cache(url: str) -> dict[str, Any]:
    parts = _split(REDIS, url, "redis", "rediss")
    if not (parts.hostname and (parts.path.strip("/") or "0").isdecimal()):
        raise _malformed(REDIS)
    return {
        "BACKEND": "hermit.gateway.cluster.cache.Cache",
        "LOCATION": [url],
        "KEY_PREFIX": "hermit",
        "OPTIONS": {"socket_timeout": REDIS_SECONDS, "socket_connect_timeout": REDIS_SECONDS},
    }


def files() -> dict[str, Any]:
    if not (url := environment.text(STORAGE)):
        return {"BACKEND": "hermit.file_store.FolderStore"}
    parts = _split(STORAGE, url, "s3")
    query = dict(parse_qsl(parts.query))
    if not parts.hostname or query.keys() - {"endpoint", "region"}:
        raise _malformed(STORAGE)
    if not (find_spec("storages") and find_spec("boto3")):
        raise BadSetting(f"{STORAGE} needs an extra. Run: {environment.command()} extra install s3")
    options = {
        "bucket_name": parts.hostname,
        "location": unquote(parts.path).strip("/"),
        "access_key": unquote(parts.username or ""),
        "secret_key": unquote(parts.password or ""),
        "endpoint_url": query.get("endpoint"),
        "region_name": query.get("region"),
        "max_memory_size": 256 << 10,  # Or an open file is all in memory.
    }
    return {
        "BACKEND": "storages.backends.s3.S3Storage",
        "OPTIONS": {name: value for name, value in options.items() if value},
    }


def _split(name: str, url: str, *schemes: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise _malformed(name) from None
    if parts.scheme not in schemes or parts.fragment or "@" in parts.path:
        raise _malformed(name)
    # A password that is also a plain word of the URL would blank that word in every log line.
    password = unquote(parts.password or "")
    if password not in (parts.username, parts.hostname, parts.path.strip("/")):
        protect([password])
    return parts


def _malformed(name: str) -> BadSetting:
    return BadSetting(
        f"{name} must look like {EXAMPLES[name]}. "
        "In a password, write / as %2F, # as %23, ? as %3F and @ as %40."
    )
