"""Alerts about daily limits: once when one is near, and once when it is reached."""

import time
from collections.abc import Iterator
from typing import Any

from agents.store.usage import today
from hermit.operations.models import Incident
from hermit.records import usage

NEAR, REACHED = "limit.near", "limit.reached"


def findings(incidents: dict[str, Incident]) -> Iterator[tuple[Incident, str, dict[str, Any]]]:
    """A new day or a new limit is no news."""
    for limit in usage.warnings(None):
        kind, channel_id = REACHED if limit.is_reached else NEAR, limit.channel and limit.channel.id
        subject = f"{today()}:{kind}:{limit.kind}:{limit.limit}:{channel_id or limit.agent.id}"
        if not incidents.pop(subject, None):
            item = {"agentId": limit.agent.id, "channelId": channel_id, "name": limit.name}
            incident = Incident(kind=Incident.Kind.LIMIT, subject=subject, since=time.time())
            yield incident, kind, item | {"text": limit.text}
