"""Agents written in Python: a package's `hermit.agents` entry point, or a file in `agents/`.

A key is only ever looked up among those; it never becomes a path or a module's name.
"""

import asyncio
import dis
import inspect
import re
import sys
import threading
import traceback
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from django.conf import settings

from agents.backends import agent_calls
from agents.backends.agent_threads import SharedThread, ThreadPerTurn
from channel_plugins import configs
from hermit.logs import describe
from hermit.sdk import AgentBackend

GROUP = "hermit.agents"


@dataclass(frozen=True)
class Broken:
    key: str
    source: str
    error: str


@dataclass(frozen=True)
class Candidate:
    """Found, but not yet imported."""

    key: str
    source: str
    origin: Path | EntryPoint


_loaded: dict[Candidate, tuple[bytes, AgentBackend | Broken]] = {}
_locks: dict[Candidate, threading.Lock] = {}
_shared_threads: dict[str, SharedThread] = {}
"""By file or package. They outlast a reload, as do the clients in the libraries that it uses."""


def candidates() -> list[Candidate]:
    files = sorted(Path(settings.HERMIT_HOME, "agents").glob("[!_.]*.py"))
    return [*_packaged(), *(Candidate(path.stem, f"agents/{path.name}", path) for path in files)]


@cache
def _packaged() -> list[Candidate]:
    points = entry_points(group=GROUP)
    return [Candidate(p.name, p.dist.name if p.dist else p.value, p) for p in points]


def load(candidate: Candidate) -> AgentBackend | Broken:
    """A file is run again once it has changed. Call this from a thread."""
    origin = candidate.origin
    with _locks.setdefault(candidate, threading.Lock()):
        code = b""
        try:
            if isinstance(origin, Path):
                code = origin.read_bytes()
            if candidate in _loaded and _loaded[candidate][0] == code:
                return _loaded[candidate][1]
            if not re.fullmatch(r"[\w-]{1,64}", candidate.key):
                raise ValueError("Its name may hold only letters, digits, dashes and underscores.")
            found = _execute(origin, code) if isinstance(origin, Path) else origin.load()
            outcome: AgentBackend | Broken = _backend(candidate, found)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            outcome = Broken(candidate.key, candidate.source, _located(error, origin))
        _loaded[candidate] = (code, outcome)
        return outcome


def _execute(path: Path, code: bytes) -> ModuleType:
    module = sys.modules[f"hermit_agent_{path.stem}"] = ModuleType(f"hermit_agent_{path.stem}")
    module.__file__ = str(path)
    exec(compile(code, path, "exec"), vars(module))
    return module


def _located(error: BaseException, origin: object) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(origin)]
    return describe(error) + (f" (line {lines[-1]})" if lines else "")


def _backend(candidate: Candidate, found: Any) -> AgentBackend:
    key, source = candidate.key, candidate.source
    about = inspect.getdoc(found) or "A Python agent."
    if isinstance(found, ModuleType):
        found = getattr(found, "backend", None) or getattr(found, "run", None)
    if isinstance(found, AgentBackend):
        configs.fields(found.config_model)  # a model with no schema would break the list of all
        return _in_threads(replace(found, key=key), found.run, source)
    if not inspect.isasyncgenfunction(found):
        raise TypeError("It needs `async def run(request)` with `yield`, or a `backend`.")
    inspect.signature(found).bind("request")
    backend = AgentBackend(
        key=key,
        display_name=key,
        description=about.splitlines()[0],
        run=lambda config, request, http: found(request),
        accepts=lambda config, media_type: True,
    )
    return _in_threads(backend, found, source)


def _in_threads(backend: AgentBackend, run: object, source: str) -> AgentBackend:
    shared = _shared_threads.setdefault(source, SharedThread())
    threads = ThreadPerTurn() if _never_awaits(run) else shared
    return replace(
        backend,
        run=partial(agent_calls.run, threads, backend.run),
        discover=backend.discover and partial(agent_calls.discover, shared, backend.discover),
    )


def _never_awaits(run: Any) -> bool:
    """`await`, `async for` and `async with` all compile to SEND."""
    if not (inspect.isasyncgenfunction(run) and hasattr(run, "__code__")):
        return False
    return all(step.opname != "SEND" for step in dis.get_instructions(run.__code__))
