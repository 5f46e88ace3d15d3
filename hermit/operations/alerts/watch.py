"""Notices trouble and its end. It reads only the database, so a restart forgets nothing."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.db import transaction
from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.template.defaultfilters import pluralize

from agents.models import Agent, Channel, Turn
from agents.states import FAILURES, Status
from hermit.operations.alerts import destinations, handoffs, limits, outbox, questions
from hermit.operations.models import AlertSettings, Incident
from hermit.records import troubles

FRESH_SECONDS = 3600
"""Failures older than this raise no new alert."""
AGENT_DOWN_SECONDS = 30

Item = dict[str, Any]
Finding = tuple[Incident, str, Item | None]
"""An incident to store or end, its alert's type, and what to say. With no item, nothing is said."""

_OVER = "over"
_ENDINGS = ("agent.recovered", "channel.recovered", "turns.recovered", _OVER)


def look() -> bool:
    """Whether an alert was raised."""
    settings = AlertSettings.current()
    if not destinations.in_use(settings):
        return False
    known = list(Incident.objects.order_by("id").values())
    incidents: dict[str, dict[str, Incident]] = defaultdict(dict)
    for row in known:
        incidents[row["kind"]][row["subject"]] = Incident(**row)
    findings: list[Finding] = [
        *_agents(incidents[Incident.Kind.AGENT]),
        *_channels(settings, incidents[Incident.Kind.CHANNEL]),
        *_turns(settings, incidents[Incident.Kind.TURNS]),
        *questions.findings(incidents[Incident.Kind.QUESTION]),
        *handoffs.findings(incidents[Incident.Kind.HANDOFF]),
        *limits.findings(incidents[Incident.Kind.LIMIT]),
    ]
    # Those three have taken out the incidents that go on. The end of the rest is no news.
    for quiet in (Incident.Kind.QUESTION, Incident.Kind.HANDOFF, Incident.Kind.LIMIT):
        findings += [(incident, _OVER, None) for incident in incidents[quiet].values()]
    if not findings:
        return False
    news = defaultdict(list)
    with transaction.atomic():
        settings = AlertSettings.objects.select_for_update().get()
        if known != list(Incident.objects.order_by("id").values()):
            return False  # another process led a moment ago, and has said it
        for incident, kind, item in findings:
            if kind in _ENDINGS:
                incident.delete()
            else:
                incident.told = item
                incident.save()
            if item:
                news[kind].append(item)
        for kind, items in news.items():
            outbox.add(settings, kind, items)
    return bool(news)


def _agents(incidents: dict[str, Incident]) -> Iterator[Finding]:
    now = time.time()
    for outage in troubles.outages(None).annotate(name=F("agent__name")):
        is_new = incidents.pop(outage.agent_id, None) is None
        if is_new and outage.back_at is None and now - outage.since >= AGENT_DOWN_SECONDS:
            waiting = f"{outage.waiting:,} message{pluralize(outage.waiting)} waiting"
            text = f"{outage.name} is down, with {waiting}. {outage.cause}"
            item = {"agentId": outage.agent_id, "channelId": None, "name": outage.name}
            incident = Incident(kind=Incident.Kind.AGENT, subject=outage.agent_id, since=now)
            yield incident, "agent.down", item | {"text": text}
    remaining = set(Agent.objects.filter(id__in=incidents).values_list("id", flat=True))
    for agent_id, incident in incidents.items():
        end = "is back, and has caught up" if agent_id in remaining else "was deleted"
        yield incident, "agent.recovered", _ended(incident, end)


def _channels(settings: AlertSettings, incidents: dict[str, Incident]) -> Iterator[Finding]:
    now, delay = time.time(), settings.down_minutes * 60
    rows = Channel.objects.filter(enabled=True).exclude(channel_type=Channel.PANEL)
    unconnected = rows.exclude(runtime_status=Channel.Status.CONNECTED).select_related("agent")
    for channel in unconnected.defer(
        "config", "agent__config", "agent__transcription", "agent__speech"
    ):
        incident = incidents.pop(channel.id, None)
        starting = channel.runtime_status == Channel.Status.STARTING
        if incident is None:
            incident = Incident(kind=Incident.Kind.CHANNEL, subject=channel.id, since=now)
            yield incident, "channel.down", None
        # The incident keeps the time, since a channel's own starts anew with each status.
        elif not incident.told and now - incident.since >= delay:
            if starting and now - channel.status_since < delay:
                continue
            name = f"{channel.agent.name} on {channel.label}"
            cause = channel.error or "It has not connected."
            about = {"agentId": channel.agent_id, "channelId": channel.id, "name": name}
            yield incident, "channel.down", about | {"text": f"{name} is down. {cause}"}
    connected = set(rows.filter(id__in=incidents).values_list("id", flat=True))
    for channel_id, incident in incidents.items():
        end = "is connected again" if channel_id in connected else "was switched off or deleted"
        yield incident, "channel.recovered", _ended(incident, end)


def _turns(settings: AlertSettings, incidents: dict[str, Incident]) -> Iterator[Finding]:
    now, enough = time.time(), settings.failures
    to_check = Q(id__in=incidents)
    agents: QuerySet[Agent] = Agent.objects.only("name")
    for status in FAILURES:
        newest = Turn.objects.filter(agent=OuterRef("id"), status=status).order_by("-id")
        agents = agents.alias(**{status.value: Subquery(newest.values("finished_at")[:1])})
        to_check |= Q(**{f"{status.value}__gt": now - FRESH_SECONDS})
    for agent in agents.filter(to_check):
        last = _last_ended(agent, enough)
        failed = [(at, reason) for at, status, reason in last if status in FAILURES]
        if incident := incidents.pop(agent.id, None):
            is_over = not failed or now - failed[0][0] >= settings.down_minutes * 60
            if last and last[0][1] == Status.ANSWERED and is_over:
                yield incident, "turns.recovered", _ended(incident, "is answering again")
        elif len(failed) == enough and failed[0][0] > now - FRESH_SECONDS:
            count = f"its last {enough} messages" if enough > 1 else "its last message"
            text = f"{agent.name} failed to answer {count}. {failed[0][1]}"
            incident = Incident(kind=Incident.Kind.TURNS, subject=agent.id, since=now)
            item = {"agentId": agent.id, "channelId": None, "name": agent.name, "text": text}
            yield incident, "turns.failing", item
    for incident in incidents.values():
        yield incident, "turns.recovered", _ended(incident, "was deleted")


def _last_ended(agent: Agent, count: int) -> list[tuple[float, Status, str]]:
    """Newest first. Only people's messages count, so an alert that fails raises no other."""
    tests = agent.channels.filter(channel_type=Channel.PANEL)
    asked = Turn.objects.filter(agent=agent, kind=Turn.Kind.MESSAGE, starts__gt=0)
    rows = asked.exclude(channel__in=tests).order_by("-id")
    found = [
        (at or time.time(), status, reason)
        for status in (Status.ANSWERED, *FAILURES)
        for at, reason in rows.filter(status=status).values_list("finished_at", "reason")[:count]
    ]
    return sorted(found, reverse=True)[:count]


def _ended(incident: Incident, how: str) -> Item | None:
    told: Item | None = incident.told
    return told and told | {"text": f"{told['name']} {how}."}
