"""Narrowing rows to what an actor may see."""

from django.db.models import QuerySet

from hermit.accounts.actors import Actor
from hermit.lookups import Row


def agent_ids(actor: Actor, only: str | None = None) -> list[str] | None:
    """None stands for every agent."""
    if only:
        return [actor.agent(only).id]
    return None if actor.is_admin else list(actor.grants)


def of_agents(rows: QuerySet[Row], ids: list[str] | None) -> QuerySet[Row]:
    return rows if ids is None else rows.filter(agent__in=ids)
