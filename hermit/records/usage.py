"""What agents have used, and how near their daily limits are."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.db.models import F, Q, QuerySet, Sum

from agents.models import Agent, Channel, PersonUsage, Sender, Usage
from agents.store.usage import today
from hermit import runtime
from hermit.gateway.limits import TokenLimit, token_limit
from hermit.records.scope import of_agents
from hermit.sdk import StorageError

NEAR = 0.8
COUNTS = ("turns", "input_tokens", "output_tokens", "estimated_turns", "refused")
_EPOCH = date(1970, 1, 1)


@dataclass
class Figures:
    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    estimated_turns: int = 0
    refused: int = 0
    key: Any = None
    """What they are of: a date, an agent's or a channel's id, or a channel's and a sender's."""
    name: str = ""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass
class Limit:
    agent: Agent
    kind: str
    """`tokens`, or `senders` for `sender_daily_limit`."""
    limit: int
    used: int
    """Tokens; or the messages of the sender who has written most."""
    channel: Channel | None = None
    """Set for the default limit of a channel that is open to anyone."""
    senders: int = 0
    """How many have reached it or, while none has, are near it."""

    @property
    def is_reached(self) -> bool:
        return self.used >= self.limit

    @property
    def is_near(self) -> bool:
        return self.used >= _near(self.limit)

    @property
    def name(self) -> str:
        return f"{self.agent.name} on {self.channel.label}" if self.channel else self.agent.name

    @property
    def text(self) -> str:
        if self.kind == "senders":
            who = f"{self.senders:,} senders" if self.senders > 1 else "A sender"
            has, is_ = ("have", "are") if self.senders > 1 else ("has", "is")
            state = f"{has} reached" if self.is_reached else f"{is_} near"
            return f"{who} of {self.name} {state} the daily limit of {self.limit:,} messages."
        if self.is_reached:
            return (
                f"{self.name} has reached its daily limit of {self.limit:,} tokens, "
                "and refuses messages until midnight UTC."
            )
        return f"{self.name} has used {self.used:,} of its {self.limit:,} tokens for today."


def day_of(when: date) -> int:
    return (when - _EPOCH).days


def date_of(day: int) -> date:
    return _EPOCH + timedelta(day)


def catch_up() -> None:
    """So that the last seconds' turns are in the figures. Call it outside any transaction."""
    with suppress(StorageError):
        runtime.call(lambda gateway: gateway.meter.catch_up())


class Report:
    """From the `first` day to the `last`, both included."""

    def __init__(self, agents: list[str] | None, first: int, last: int) -> None:
        self._agents = (
            list(Agent.objects.values_list("id", flat=True)) if agents is None else agents
        )
        self._is_one_day = first == last
        self._days = Q(agent__in=self._agents, day__range=(first, last))

    def by_day(self) -> list[Figures]:
        """Oldest first. A day without use is left out."""
        rows = _by(Usage.objects.filter(self._days), "day").order_by("day")
        return [_figures(counts, date_of(day)) for day, *counts in rows]

    def by_agent(self) -> list[Figures]:
        return self._named("agent", dict(Agent.objects.values_list("id", "name")))

    def by_channel(self, limit: int | None = None) -> list[Figures]:
        channels = Channel.objects.filter(agent__in=self._agents)
        return self._named("channel_id", dict(channels.values_list("id", "label")), limit)

    def by_person(self, limit: int) -> list[Figures]:
        """Those who used most."""
        rows, key = PersonUsage.objects.filter(self._days), ("channel", "sender_id")
        if self._is_one_day:  # each has one row, and grouping them would take most of the time
            ranked = rows.order_by((F("input_tokens") + F("output_tokens")).desc(), "id")
            rows = PersonUsage.objects.filter(id__in=ranked.values("id")[:limit])
        most = list(_most_first(_by(rows, *key), *key)[:limit])
        people = Sender.objects.filter(
            channel__in={row[0] for row in most},
            kind=Sender.Kind.PERSON,
            channel_user_id__in={row[1] for row in most},
        ).values_list("channel", "channel_user_id", "display_name")
        names = {(channel, user): name for channel, user, name in people}
        return [_figures(row[2:], row[:2], names.get(row[:2], "")) for row in most]

    def _named(self, column: str, names: dict[str, str], limit: int | None = None) -> list[Figures]:
        rows = _most_first(_by(Usage.objects.filter(self._days), column), column)
        return [_figures(rest, key, names.get(key, "")) for key, *rest in rows[:limit]]


def total_of(parts: list[Figures]) -> Figures:
    return _figures(sum(getattr(part, name) for part in parts) for name in COUNTS)


def sums() -> list[Any]:
    return [Sum(name) for name in COUNTS]


def _figures(counts: Iterable[Any], key: Any = None, name: str = "") -> Figures:
    turns, tokens_in, tokens_out, estimated, refused = (int(each or 0) for each in counts)
    return Figures(turns, tokens_in, tokens_out, estimated, refused, key, name)


def _by(rows: QuerySet[Any], *columns: str) -> QuerySet[Any]:
    grouped: QuerySet[Any] = rows.values_list(*columns).annotate(*sums())
    return grouped


def _most_first(rows: QuerySet[Any], *columns: str) -> QuerySet[Any]:
    return rows.order_by((F("input_tokens__sum") + F("output_tokens__sum")).desc(), *columns)


def limits(agents: list[str] | None) -> Iterator[Limit]:
    """All that are in force, with today's use."""
    rows = Agent.objects.only("name", "access", "daily_token_limit", "sender_daily_limit")
    found = rows.order_by("id").in_bulk(agents)
    channels = of_agents(Channel.objects.only("agent", "label", "channel_type", "is_open"), agents)
    may_limit = rows.filter(Q(daily_token_limit__gt=0) | Q(access=Agent.Access.PUBLIC))
    channels = channels.filter(Q(is_open=True) | Q(agent__in=may_limit.values("id")))
    in_force: dict[tuple[str, TokenLimit], Channel | None] = {}
    for channel in channels.order_by("created_at"):
        if (agent := found.get(channel.agent_id)) and (limit := token_limit(agent, channel)):
            in_force[agent.id, limit] = channel if limit.channel_id else None
    used = defaultdict[tuple[str, str], int](int)
    todays = Usage.objects.filter(agent__in={agent_id for agent_id, _ in in_force}, day=today())
    for row in todays:
        for channel_id in (row.channel_id, ""):
            used[row.agent_id, channel_id] += row.input_tokens + row.output_tokens
    for (agent_id, limit), only in in_force.items():
        yield Limit(found[agent_id], "tokens", limit.tokens, used[agent_id, limit.channel_id], only)
    for agent in found.values():
        if agent.sender_daily_limit:
            yield _of_senders(agent, agent.sender_daily_limit)


def warnings(agents: list[str] | None) -> list[Limit]:
    return [limit for limit in limits(agents) if limit.is_near]


def _of_senders(agent: Agent, limit: int) -> Limit:
    rows = PersonUsage.objects.filter(agent=agent, day=today())
    most = rows.order_by("-messages").values_list("messages", flat=True).first() or 0
    least = limit if most >= limit else _near(limit)
    count = rows.filter(messages__gte=least).count() if most >= least else 0
    return Limit(agent, "senders", limit, most, senders=count)


def _near(limit: int) -> int:
    return max(math.floor(limit * NEAR), 1)
