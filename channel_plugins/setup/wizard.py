"""Leads a setup session from its first step to its result, one step at a time."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from aiohttp import ClientSession

from channel_plugins import blanks, configs
from channel_plugins.registry import registry
from channel_plugins.setup import secrets, sessions
from channel_plugins.setup.calls import CALLBACK_PATH as CALLBACK_PATH
from channel_plugins.setup.calls import Context, call
from channel_plugins.setup.sessions import Scope, Session
from hermit.errors import Forbidden, Invalid, NotFound
from hermit.sdk import (
    AwaitingExternal,
    AwaitingUserInput,
    Background,
    ChannelConfig,
    ChannelManifest,
    Done,
    SetupError,
    SetupField,
    SetupState,
)

Input = Mapping[str, Any]

STEP_SECONDS = 30.0
CANCEL_SECONDS = 2.0
GONE = SetupError("This setup has expired or was cancelled. Start again.")

_tasks = Background()


@dataclass(frozen=True)
class Step:
    session_id: str
    state: SetupState
    form: AwaitingUserInput | None = None
    """The last one asked, also where submitting it gave an error."""
    culprit: str = ""
    """The field that the error named."""

    @classmethod
    def of(cls, session_id: str, session: Session | None) -> "Step":
        if session is None:
            return cls(session_id, GONE)
        return cls(session_id, session.state, session.form, session.culprit)


@dataclass
class Result:
    config: configs.Values
    channel_id: str
    """Empty until whoever saves the config sets it."""


class Wizard:
    def __init__(self, pool: ClientSession) -> None:
        self._pool = pool

    async def begin(
        self,
        scope: Scope,
        given: Input,
        *,
        admin: bool,
        base_url: str,
        stored: Input | None = None,
        emptied: Collection[str] = (),
    ) -> Step:
        """For a channel that signs in again: its `stored` config, and the keys to empty in it."""
        addresses = _vetted(_manifest(scope), given, (), admin)
        session = await sessions.create(scope, base_url)
        session.addresses = addresses
        session.stored, session.emptied = dict(stored or {}), list(emptied)
        session.secrets = secrets.typed(_manifest(scope).config_model, given, ())
        return await self._step(session, "begin", dict(given))

    async def peek(self, scope: Scope, session_id: str) -> Step:
        """The last state, without asking the plugin."""
        return Step.of(session_id, await sessions.load(session_id, scope))

    async def poll(self, scope: Scope, session_id: str) -> Step:
        """While another step is running, this gives the last state instead of queueing."""
        _manifest(scope)
        if not await sessions.load(session_id, scope):
            return Step(session_id, GONE)
        async with sessions.turn(session_id, wait=False) as held:
            session = await sessions.load(session_id, scope)
            if session and held and _is_open(session) and not session.pinned:
                return await self._step(session, "poll", session.plugin_id)
        return Step.of(session_id, session)

    async def submit(
        self,
        scope: Scope,
        session_id: str,
        given: Input,
        *,
        admin: bool,
        emptied: Collection[str] = (),
    ) -> Step:
        manifest = _manifest(scope)
        async with sessions.turn(session_id):
            session = await sessions.load(session_id, scope)
            if session is None or not _is_open(session):
                return Step.of(session_id, session)
            if not getattr(manifest.setup, "submit", None):
                raise Invalid(f"The setup of {manifest.display_name} takes no input. Poll it.")
            asked = tuple(form.fields) if (form := session.form) else ()
            session.addresses |= _vetted(manifest, given, asked, admin)
            session.emptied = [*(key for key in session.emptied if not given.get(key)), *emptied]
            session.secrets |= secrets.typed(manifest.config_model, given, asked)
            return await self._step(session, "submit", session.plugin_id, dict(given))

    async def callback(self, query: Mapping[str, str]) -> SetupState | None:
        """Hand a provider's redirect to its plugin. None unless its `state` is live and unused."""
        session_id = await sessions.spend_oauth_state(query.get("state", ""))
        if session_id is None:
            return None
        async with sessions.turn(session_id):
            session = await sessions.load(session_id, None)
            if session is None or not _is_open(session):
                return None
            return (await self._step(session, "callback", session.plugin_id, dict(query))).state

    async def cancel(self, scope: Scope, session_id: str) -> None:
        """The session ends now; the plugin is told as soon as its running step has ended."""
        manifest = _manifest(scope)

        async def tidy() -> None:
            async with sessions.turn(session_id):
                if session := await sessions.load(session_id, scope, cancelled=True):
                    if _is_open(session) and getattr(manifest.setup, "cancel", None):
                        await self._ask(session, "cancel", session.plugin_id)
                    await sessions.erase(session)
                secrets.forget(session_id)

        if found := await sessions.load(session_id, scope):
            await sessions.mark_cancelled(found)
            await asyncio.wait([_tasks.spawn(tidy())], timeout=CANCEL_SECONDS)

    @asynccontextmanager
    async def redeeming(self, scope: Scope, session_id: str) -> AsyncIterator[Result]:
        """A finished session's result, held by one caller at a time so that it is saved once."""
        async with sessions.turn(session_id):
            session = await sessions.load(session_id, scope)
            if session is None or not isinstance(state := session.state, Done):
                raise NotFound(GONE.message)
            yield (result := Result(_outcome(session, state), session.channel_id))
            session.channel_id = result.channel_id
            await sessions.save(session)

    async def _step(self, session: Session, method: str, *arguments: Any) -> Step:
        session.culprit = ""
        session.state = state = await self._ask(session, method, *arguments)
        session.pinned = method == "callback" and not isinstance(state, AwaitingExternal)
        if isinstance(state, AwaitingExternal):
            secrets.keep(session.id, session.secrets, session.expires_at)
        else:
            secrets.forget(session.id)
        await sessions.save(session)
        return await self.peek(session.scope, session.id)  # it may have been cancelled meanwhile

    async def _ask(self, session: Session, method: str, *arguments: Any) -> SetupState:
        manifest = _manifest(session.scope)
        # Not `asyncio.timeout`: a plugin that swallows its cancellation must not hold the caller.
        context = Context(session, self._pool)
        task = _tasks.spawn(call(manifest, session, method, *arguments, context))
        await asyncio.wait([task], timeout=STEP_SECONDS)
        if task.cancel() or task.cancelled():
            return SetupError(f"The {manifest.display_name} plugin did not answer in time.")
        return task.result()


def _manifest(scope: Scope) -> ChannelManifest:
    manifest = registry.get(scope.channel_type)
    if manifest is None:
        raise NotFound(registry.why_missing(scope.channel_type))
    if manifest.setup is None:
        raise Invalid(
            f"{manifest.display_name} has no interactive setup. Create the channel with its config."
        )
    return manifest


def _outcome(session: Session, done: Done) -> configs.Values:
    """The config to save. A setting that the setup only handed back keeps its present value."""
    model = _manifest(session.scope).config_model
    fields = {field.key: field for field in configs.fields(model)}
    config: configs.Values = {
        key: blanks.emptied(model, key) for key in session.emptied if key in fields
    }
    config |= {
        key: value
        for key, value in session.addresses.items()
        if key in fields and key not in config
    }
    config |= done.config
    handed_back = {
        key
        for key, field in fields.items()
        if not (field.required or field.secret or field.address or field.default is None)
        and key in session.stored
        and session.stored[key] == config.get(key)
    }
    return {key: value for key, value in config.items() if key not in handed_back}


def _is_open(session: Session) -> bool:
    return session.plugin_id is not None and not isinstance(session.state, Done)


def _vetted(
    manifest: ChannelManifest, given: Input, asked: tuple[SetupField, ...], admin: bool
) -> configs.Values:
    """The addresses in a step's input. Others than admins may only take what the step offered."""
    keys = sorted(configs.address_keys(manifest.config_model, given))
    addresses = {key: given[key] for key in keys if given.get(key) not in (None, "")}
    for key, value in addresses.items():
        offered = [v for f in asked if f.key == key for v in (f.default, *f.options)]
        if not admin and str(value) not in offered:
            raise Forbidden(configs.ADMINS_ONLY, field=key)
    if "proxy" in addresses:
        addresses["proxy"] = configs.parse(ChannelConfig, {"proxy": addresses["proxy"]}).proxy
    return addresses
