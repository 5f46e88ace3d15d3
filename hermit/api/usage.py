"""Tokens and turns, and the daily limits on them."""

from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal

from ninja import Query
from pydantic import BaseModel, BeforeValidator, Field

from agents.store.usage import today
from hermit.api.common import Output, Request, new_router
from hermit.errors import Invalid
from hermit.records import usage
from hermit.records.scope import agent_ids

router = new_router("Usage")


def _date_in_utc(given: Any) -> Any:
    try:
        at = datetime.fromisoformat(given)
        return (at.astimezone(UTC) if at.tzinfo else at).date()
    except (TypeError, ValueError, OverflowError):
        raise ValueError("Write a date, such as 2027-01-31, or a time in ISO 8601.") from None


Day = Annotated[date, BeforeValidator(_date_in_utc)]


class UsageQuery(BaseModel):
    since: Day | None = Field(None, description="The first day, in UTC. The last by default.")
    until: Day | None = Field(None, description="The last day. Today by default.")
    people: int = Field(100, ge=0, le=10_000, description="How many of those who used most.")


class UsedOut(Output):
    turns: int = Field(description="Those for which the agent was asked.")
    input_tokens: int
    output_tokens: int
    estimated: bool = Field(description="Whether any of the tokens are estimates.")
    estimated_turns: int
    refused: int = Field(description="By a daily limit.")


class DayUsage(UsedOut):
    day: date


class AgentUsage(UsedOut):
    agent_id: str


class ChannelUsage(UsedOut):
    channel_id: str
    label: str = Field(description="Empty once the channel is deleted.")


class PersonUsageOut(UsedOut):
    channel_id: str
    channel_user_id: str | None = Field(description="Null for all that had no sender.")
    display_name: str


class LimitOut(Output):
    agent_id: str
    channel_id: str | None = Field(description="Set for an open channel's default limit.")
    kind: Literal["tokens", "senders"]
    limit: int
    used: int = Field(description="Today: tokens, or the most messages from one sender.")
    status: Literal["ok", "near", "reached"]


class UsageOut(UsedOut):
    since: date
    until: date
    days: list[DayUsage]
    agents: list[AgentUsage]
    channels: list[ChannelUsage]
    people: list[PersonUsageOut]
    limits: list[LimitOut]


def limit_out(limit: usage.Limit) -> dict[str, Any]:
    return vars(limit) | {
        "agent_id": limit.agent.id,
        "channel_id": limit.channel and limit.channel.id,
        "status": "reached" if limit.is_reached else "near" if limit.is_near else "ok",
    }


def _used(figures: usage.Figures, **more: Any) -> dict[str, Any]:
    return vars(figures) | {"estimated": bool(figures.estimated_turns)} | more


def _usage(agents: list[str] | None, query: UsageQuery) -> dict[str, Any]:
    last = usage.day_of(query.until) if query.until else today()
    first = usage.day_of(query.since) if query.since else last
    if query.until and first > last:
        raise Invalid("It is after `until`.", field="since")
    usage.catch_up()
    report = usage.Report(agents, first, last)
    days = report.by_day()
    return _used(
        usage.total_of(days),
        since=usage.date_of(first),
        until=usage.date_of(last),
        days=[_used(it, day=it.key) for it in days],
        agents=[_used(it, agent_id=it.key) for it in report.by_agent()],
        channels=[_used(it, channel_id=it.key, label=it.name) for it in report.by_channel()],
        people=[
            _used(it, channel_id=it.key[0], channel_user_id=it.key[1] or None, display_name=it.name)
            for it in report.by_person(query.people)
        ],
        limits=list(map(limit_out, usage.limits(agents))),
    )


@router.get("/usage", response=UsageOut)
def get_usage(request: Request, query: Query[UsageQuery]) -> Any:
    """Of all the agents that the caller may see."""
    return _usage(agent_ids(request.auth), query)


@router.get("/agents/{agent_id}/usage", response=UsageOut)
def get_agent_usage(request: Request, agent_id: str, query: Query[UsageQuery]) -> Any:
    return _usage(agent_ids(request.auth, agent_id), query)
