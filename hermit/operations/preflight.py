"""What `hermit check` looks at. Nothing here connects to a platform, migrates or writes."""

from collections.abc import Iterator

from django.conf import settings
from django.core import checks
from django.db import DatabaseError

from agents import backends
from agents.models import Agent, Channel
from channel_plugins import configs
from channel_plugins.registry import registry
from hermit import installation
from hermit.environment import BadSetting
from hermit.errors import Problem
from hermit.gateway.channels.pool import RunningAgent
from hermit.logs import describe
from hermit.vault import check_key

OK, WARNING, FAILED = "ok", "warning", "failed"

Results = Iterator[tuple[str, str]]


def run() -> Results:
    yield from _settings()
    yield from _plugins()
    try:
        yield from _data()
    except DatabaseError as error:
        yield FAILED, f"database: {describe(error)}"
    except BadSetting as error:
        yield FAILED, f"database: {error}"


def _settings() -> Results:
    problems = [problem for problem in checks.run_checks() if problem.is_serious()]
    for problem in problems:
        yield FAILED, f"settings: {problem.msg}"
    if not problems:
        yield OK, f"settings: the data folder is {settings.HERMIT_HOME}"


def _plugins() -> Results:
    for entry in registry.listing():
        if entry.error:
            yield FAILED, f"plugin {entry.source}: {entry.error}"
        elif entry.overridden_by:
            yield WARNING, f"plugin {entry.key}: {entry.overridden_by} overrides {entry.source}"
        else:
            yield OK, f"plugin {entry.key}: {entry.source} {entry.version}".rstrip()
    for broken in backends.failures():
        yield FAILED, f"backend {broken.source}: {broken.error}"


def _cluster() -> Results:
    from redis import Redis, RedisError

    from hermit.gateway.cluster import admission

    try:
        limits = settings.CACHES["setup"]["OPTIONS"]
        with Redis.from_url(settings.HERMIT_REDIS_URL, **limits) as redis:
            redis.ping()
        yield OK, "redis: it answers"
    except RedisError as error:
        yield FAILED, f"redis: {describe(error)}"
    admission.check_plugins()


def _data() -> Results:
    if settings.HERMIT_SCALED_OUT:
        yield from _cluster()
    for fingerprint in installation.stored_fingerprints():
        check_key(fingerprint)
    yield OK, "database: it matches the secret key"
    # Only the columns needed, since this also runs before an upgrade's migrations.
    for agent in Agent.objects.only("backend", "config", "transcription").order_by("id"):
        error = RunningAgent.load(agent).error
        yield FAILED if error else OK, f"agent {agent.id}: {error or agent.backend}"
    rows = Channel.objects.exclude(channel_type__in=(Channel.EXTERNAL, Channel.PANEL))
    for row in rows.only("agent", "channel_type", "label", "enabled", "config").order_by("id"):
        name = f"channel {row.id} ({row.label}, of {row.agent_id})"
        if error := _channel_error(row):
            yield FAILED if row.enabled else WARNING, f"{name}: {error}"
        else:
            yield OK, f"{name}: its config is valid"


def _channel_error(row: Channel) -> str:
    manifest = registry.get(row.channel_type)
    if manifest is None:
        return registry.why_missing(row.channel_type)
    try:
        configs.parse_channel(manifest, row.config)
    except Problem as problem:
        return str(problem)
    return ""
