"""Setup sessions, encrypted whole in the cache that every server shares."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import orjson
from django.core.cache import BaseCache, caches

from channel_plugins.setup import states
from hermit.errors import Conflict
from hermit.sdk import AwaitingUserInput, SetupError, SetupState
from hermit.vault import digest, vault

SESSION_SECONDS = 30 * 60.0
LOCK_SECONDS = 90
"""Longer than any step. It frees a session whose server died in the middle of one."""
MAX_SESSIONS = 1000
"""What one person or key may begin for one agent in `SESSION_SECONDS`."""
MAX_VALUE_BYTES = 256 << 10


@dataclass(frozen=True)
class Scope:
    """A session answers only to the scope that began it."""

    agent_id: str
    channel_type: str
    owner: str


@dataclass
class Session:
    id: str
    scope: Scope
    base_url: str
    expires_at: float
    plugin_id: str | None = None
    """None if the plugin's `begin` failed."""
    data: Any = None
    form_data: Any = None
    culprit: str = ""
    pinned: bool = False
    """The state came with a redirect, so polls report it instead of asking the plugin."""
    addresses: dict[str, Any] = field(default_factory=dict)
    stored: dict[str, Any] = field(default_factory=dict)
    """The config that the channel had at the start, if it is signing in again."""
    emptied: list[str] = field(default_factory=list)
    """The keys whose fields the operator emptied."""
    secrets: dict[str, list[str]] = field(default_factory=dict)
    """Those typed so far, for whichever server runs the next step to keep out of its logs."""
    store_keys: list[str] = field(default_factory=list)
    channel_id: str = ""
    """The channel that the result was saved to."""

    @property
    def state(self) -> SetupState:
        return states.from_data(self.data)

    @state.setter
    def state(self, state: SetupState) -> None:
        self.data = states.to_data(state)
        if not isinstance(state, SetupError):
            self.form_data = self.data if isinstance(state, AwaitingUserInput) else None

    @property
    def form(self) -> AwaitingUserInput | None:
        """The one being filled in. It outlasts an error, so that it can be sent again."""
        form = self.form_data and states.from_data(self.form_data)
        return form if isinstance(form, AwaitingUserInput) else None


class Store:
    """The plugin's own values. They outlive a step, so its background tasks may use them too."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def get(self, key: str, default: Any = None) -> Any:
        found = await _read(_key("store", self._session.id, key))
        return found[0] if found else default

    async def set(self, key: str, value: Any) -> None:
        if len(orjson.dumps(value)) > MAX_VALUE_BYTES:
            raise ValueError(f"A stored value may be {MAX_VALUE_BYTES >> 10} KiB at most.")
        await _write(_key("store", self._session.id, key), [value], self._session)
        if key not in self._session.store_keys:
            self._session.store_keys.append(key)

    async def delete(self, key: str) -> None:
        await _cache().adelete(_key("store", self._session.id, key))


async def create(scope: Scope, base_url: str) -> Session:
    counter = _key("begun", scope.owner, scope.agent_id)
    await _cache().aadd(counter, 0, SESSION_SECONDS)
    # `aincr` is a read and a write that forgets the expiry; `incr` is neither.
    if await asyncio.to_thread(_cache().incr, counter) > MAX_SESSIONS:
        raise Conflict(
            f"Over {MAX_SESSIONS} setups were begun in {SESSION_SECONDS / 60:.0f} minutes. "
            "Try again later."
        )
    return Session(secrets.token_urlsafe(32), scope, base_url, time.time() + SESSION_SECONDS)


async def load(session_id: str, scope: Scope | None, *, cancelled: bool = False) -> Session | None:
    data = await _read(_key("session", session_id))
    if data is None or (not cancelled and await _read(_key("cancelled", session_id))):
        return None
    session = Session(**data | {"scope": Scope(**data["scope"])})
    return session if scope in (None, session.scope) else None


async def save(session: Session) -> None:
    await _write(_key("session", session.id), asdict(session), session)


async def mark_cancelled(session: Session) -> None:
    """A key of its own, so that a step that is still running cannot write over it."""
    await _write(_key("cancelled", session.id), True, session)


async def erase(session: Session) -> None:
    stored = [_key("store", session.id, key) for key in session.store_keys]
    await _cache().adelete_many([_key("session", session.id), *stored])


@asynccontextmanager
async def turn(session_id: str, *, wait: bool = True) -> AsyncIterator[bool]:
    """One step of a session at a time, over all servers. False if busy and told not to wait."""
    key = _key("lock", session_id)
    while not (held := await _cache().aadd(key, 1, LOCK_SECONDS)) and wait:
        await asyncio.sleep(0.05)
    try:
        yield held
    finally:
        if held:
            await _cache().adelete(key)


async def issue_oauth_state(session: Session) -> str:
    state = secrets.token_urlsafe(32)
    await _write(_key("oauth", state), session.id, session)
    return state


async def spend_oauth_state(state: str) -> str | None:
    """The id of its session, once: of racing callers, only one deletes the key."""
    session_id: str | None = await _read(key := _key("oauth", state))
    return session_id if await _cache().adelete(key) else None


def _cache() -> BaseCache:
    return caches["setup"]


def _key(kind: str, *names: str) -> str:
    """Digests, so that reading the cache gives nobody a session id."""
    return ":".join(("setup", kind, *map(digest, names)))


async def _read(key: str) -> Any:
    sealed = await _cache().aget(key)
    return None if sealed is None else vault().unseal(sealed)


async def _write(key: str, value: Any, session: Session) -> None:
    await _cache().aset(key, vault().seal(value), max(0, session.expires_at - time.time()))
