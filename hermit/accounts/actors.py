"""Who is asking, and what they may reach. REST, pages and sockets all ask here."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from django.db.models import QuerySet

from agents.models import Agent
from hermit.accounts.models import Role
from hermit.errors import Forbidden
from hermit.lookups import one


@dataclass(frozen=True)
class Actor:
    name: str
    is_admin: bool = False
    grants: Mapping[str, str] = field(default_factory=dict)
    """A `Role`, by agent id."""
    operator_id: int | None = None
    only_metrics: bool = False

    def can_see(self, agent_id: str) -> bool:
        return self.is_admin or agent_id in self.grants

    def can_change(self, agent_id: str) -> bool:
        return self.is_admin or self.grants.get(agent_id) == Role.OWNER

    def agents(self) -> QuerySet[Agent]:
        return Agent.objects.all() if self.is_admin else Agent.objects.filter(id__in=self.grants)

    def agent(self, agent_id: str, *, change: bool = False) -> Agent:
        """One that the actor may not see does not exist for them."""
        agent = one(self.agents(), agent_id)
        if change and not self.can_change(agent_id):
            raise Forbidden("You may view this agent, but not change it.")
        return agent

    def require_admin(self) -> None:
        if not self.is_admin:
            raise Forbidden("Only an admin can do this.")
