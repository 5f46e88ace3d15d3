"""Giving an operator or an API key roles on agents."""

from collections.abc import Mapping

from agents.models import Agent
from hermit.accounts.models import ApiKey, Operator, Role
from hermit.errors import Invalid
from hermit.text import storable


def of(holder: Operator | ApiKey) -> dict[str, str]:
    return {grant.agent_id: grant.role for grant in holder.grants.all()}


def assign(holder: Operator | ApiKey, roles: Mapping[str, str]) -> None:
    """Replaces those that it has. Call it inside a transaction."""
    known = set(Agent.objects.values_list("id", flat=True))
    for agent_id, role in roles.items():
        if agent_id not in known:
            raise Invalid(f"There is no agent {storable(agent_id)!r:.80}.", field="roles")
        if role not in Role.values:
            raise Invalid("A role is owner or viewer.", field="roles")
    holder.grants.all().delete()
    for agent_id, role in roles.items():
        holder.grants.create(agent_id=agent_id, role=role)


def in_words(roles: Mapping[str, str]) -> str:
    by_role = {role: sorted(key for key in roles if roles[key] == role) for role in Role.values}
    parts = [f"{role} of {', '.join(ids)}" for role, ids in by_role.items() if ids]
    return "; ".join(parts) or "no agents"
