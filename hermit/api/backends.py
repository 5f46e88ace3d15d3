"""Backends, and trying an agent's settings before they are saved."""

from dataclasses import asdict
from typing import Any

from agents import backends
from agents.models import Agent
from channel_plugins import configs
from hermit.actions import agents, trials
from hermit.actions.inputs import AgentChange, Input
from hermit.api.common import Output, Request, agent_for, new_router, output_of
from hermit.sdk import Discovery

router = new_router("Backends")

TrialOut = output_of(trials.Trial, "TrialOut")
DiscoveryOut = output_of(Discovery, "DiscoveryOut")


class BackendOut(Output):
    key: str
    display_name: str
    description: str = ""
    config_schema: dict[str, Any] | None = None
    supports_discovery: bool = False
    error: str | None = None
    """Why it cannot be used."""


class Draft(Input):
    config: dict[str, Any] = {}


class AgentDraft(Draft):
    backend: str | None = None


@router.get("/backends", response=list[BackendOut])
def list_backends(request: Request) -> Any:
    working = [
        BackendOut(
            key=backend.key,
            display_name=backend.display_name,
            description=backend.description,
            config_schema=configs.schema(backend.config_model),
            supports_discovery=backend.discover is not None,
        )
        for backend in backends.available()
    ]
    broken = [
        BackendOut(key=failure.key, display_name=failure.source, error=failure.error)
        for failure in backends.failures()
    ]
    return working + broken


@router.post("/backends/{key}/test", response=TrialOut)
def test_backend(request: Request, key: str, body: Draft) -> Any:
    request.auth.require_admin()
    agent = Agent(id="test")
    agents.revise(agent, AgentChange(backend=backends.get(key).key, config=body.config), admin=True)
    return vars(trials.test(agent))


@router.post("/backends/{key}/discover", response=DiscoveryOut)
def discover_backend(request: Request, key: str, body: Draft) -> Any:
    request.auth.require_admin()
    return asdict(trials.discover(key, body.config, None, admin=True))


@router.post("/agents/{agent_id}/test", response=TrialOut)
def test_agent(request: Request, agent_id: str, body: AgentChange) -> Any:
    """The body is a change to try, which is not saved; `{}` tries the agent as it is."""
    agent = agent_for(request, agent_id)
    agents.revise(agent, body, admin=request.auth.is_admin)
    return vars(trials.test(agent))


@router.post("/agents/{agent_id}/discover", response=DiscoveryOut)
def discover_agent(request: Request, agent_id: str, body: AgentDraft) -> Any:
    agent = agent_for(request, agent_id)
    key = body.backend or agent.backend
    return asdict(trials.discover(key, body.config, agent, request.auth.is_admin))
