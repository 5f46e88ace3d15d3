"""What answers a turn. Listing the built-in backends imports none of their SDKs."""

from collections.abc import Iterator
from importlib import import_module

from agents.backends import python
from agents.backends.python import Broken
from hermit.errors import Invalid
from hermit.sdk import AgentBackend

BUILT_IN = {
    "openai": "agents.backends.openai",
    "http": "agents.backends.http",
    "a2a": "agents.backends.a2a",
    "ag-ui": "agents.backends.ag_ui",
    "assistant": "agents.backends.assistant",
    "echo": "agents.backends.echo",
}


def get(key: str) -> AgentBackend:
    if key in BUILT_IN:
        backend: AgentBackend = import_module(BUILT_IN[key]).backend
        return backend
    candidates = python.candidates()
    for candidate in candidates:
        if candidate.key == key:
            if isinstance(loaded := python.load(candidate), Broken):
                raise Invalid(f"{loaded.source} is broken: {loaded.error}", field="backend")
            return loaded
    keys = ", ".join([*BUILT_IN, *(candidate.key for candidate in candidates)])
    raise Invalid(f"There is no backend {key!r}; use {keys}.", field="backend")


def available() -> list[AgentBackend]:
    working = [loaded for loaded in _python_agents() if isinstance(loaded, AgentBackend)]
    return [*map(get, BUILT_IN), *working]


def failures() -> list[Broken]:
    return [loaded for loaded in _python_agents() if isinstance(loaded, Broken)]


def _python_agents() -> Iterator[AgentBackend | Broken]:
    owners = dict.fromkeys(BUILT_IN, "a built-in backend")
    for candidate in python.candidates():
        if owner := owners.get(candidate.key):
            yield Broken(candidate.key, candidate.source, f"Its name is taken by {owner}.")
        else:
            owners[candidate.key] = candidate.source
            yield python.load(candidate)
