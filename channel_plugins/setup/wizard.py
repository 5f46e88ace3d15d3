"""Runs plugins' setup steps. Whatever a plugin does, the caller gets a state."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection, Coroutine, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from aiohttp import ClientSession
from django.conf import settings

from channel_plugins import blanks, configs
from channel_plugins.registry import registry
from channel_plugins.setup import secrets
from channel_plugins.setup import sessions as sessions
from channel_plugins.setup.sessions import Scope, Session
from channel_plugins.setup.states import BadState, checked
from hermit import logs
from hermit.errors import Forbidden, Invalid, NotFound
from hermit.sdk import (
    AwaitingExternal,
    AwaitingUserInput,
    Begun,
    ChannelConfig,
    ChannelError,
    ChannelManifest,
    Done,
    Http,
    OAuthRedirect,
    RetryLater,
    SetupError,
    SetupField,
    SetupState,
)

log = logging.getLogger("hermit.setup")

T = TypeVar("T")
Input = Mapping[str, Any]

CALLBACK_PATH = "/api/setup/callback"
STEP_SECONDS = 30.0
CANCEL_SECONDS = 2.0
GONE = SetupError("This setup has expired or was cancelled. Start again.")

_STILL_TRYING = "\n\nStill trying. "
_tasks: set[asyncio.Task[Any]] = set()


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


class Context:
    """The gateway's side of `hermit.sdk.SetupContext`."""

    def __init__(self, session: Session, pool: ClientSession) -> None:
        self.agent_id = session.scope.agent_id
        self.public_url: str | None = settings.HERMIT_PUBLIC_URL
        self.store = sessions.Store(session)
        self.http = Http(pool, session.addresses.get("proxy"))
        self.log = logging.getLogger(f"hermit.channels.{session.scope.channel_type}")
        self._session = session

    async def oauth_redirect(self) -> OAuthRedirect:
        state = await sessions.issue_oauth_state(self._session)
        return OAuthRedirect(self._session.base_url + CALLBACK_PATH, state)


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
            await asyncio.wait([_spawn(tidy())], timeout=CANCEL_SECONDS)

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
        name = manifest.display_name

        async def ask() -> SetupState:
            try:
                step = getattr(manifest.setup, method)
                returned = await step(*arguments, Context(session, self._pool))
                return GONE if method == "cancel" else _accept(manifest, session, method, returned)
            except ChannelError as error:
                if method == "poll" and (waiting := _still_waiting(session.state, error)):
                    return waiting
                session.culprit = str(error.field or "")
                return SetupError(logs.describe(str(error)))
            except (Exception, SystemExit) as error:
                log.exception("The setup of %s failed in %s", manifest.key, method)
                cause = str(error) if isinstance(error, BadState) else error
                return SetupError(f"The {name} plugin failed: {logs.describe(cause)}")

        async def ask_protected() -> SetupState:
            with secrets.protect(session.secrets):
                return await ask()

        # Not `asyncio.timeout`: a plugin that swallows its cancellation must not hold the caller.
        task = _spawn(ask_protected())
        await asyncio.wait([task], timeout=STEP_SECONDS)
        if task.cancel() or task.cancelled():
            return SetupError(f"The {name} plugin did not answer in time.")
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


def _still_waiting(state: SetupState, error: ChannelError) -> SetupState | None:
    """Starting again would lose what the provider has made so far, such as an app's key."""
    if not (isinstance(state, AwaitingExternal) and isinstance(error, RetryLater)):
        return None
    asked = state.instructions.partition(_STILL_TRYING)[0]
    return replace(state, instructions=asked + _STILL_TRYING + logs.describe(str(error)))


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


def _accept(manifest: ChannelManifest, session: Session, method: str, returned: Any) -> SetupState:
    if method == "begin":
        if not isinstance(returned, Begun) or not isinstance(returned.session_id, str):
            raise BadState("begin must return Begun(session_id, state)")
        session.plugin_id, returned = returned.session_id, returned.state
    state = checked(returned)
    if isinstance(state, Done):
        return Done(configs.replacing(manifest.config_model, state.config))
    return state


def _spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task
