"""Interactive setup: a state machine whose steps return data, which one generic wizard renders."""

import builtins
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

from pydantic import BaseModel

from hermit.sdk.config import filled_in
from hermit.sdk.context import State
from hermit.sdk.http import Http

Json = dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class SetupField:
    key: str
    label: str
    type: Literal["text", "password", "phone", "number", "select"] = "text"
    required: bool = True
    placeholder: str = ""
    help: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    """For `select`: labels by value."""
    default: str = ""
    advanced: bool = False
    error: str = ""
    """What was wrong with the last input for this field."""

    @classmethod
    def of(cls, model: builtins.type[BaseModel], key: str, **changes: Any) -> "SetupField":
        """Asks for one text field of a config model, in the model's own words."""
        spec = model.model_json_schema()["properties"][key]
        secret = any(node.get("format") == "password" for node in (spec, *spec.get("anyOf", ())))
        declared = cls(
            key=key,
            label=spec["title"],
            type="password" if secret else "text",
            placeholder=next(iter(spec.get("examples", ())), ""),
            help=spec.get("description", ""),
        )
        return replace(declared, **changes)


@dataclass(frozen=True, slots=True, kw_only=True)
class AwaitingUserInput:
    fields: Sequence[SetupField]
    instructions: str = ""
    """Markdown."""
    kind: Literal["awaiting_user_input"] = "awaiting_user_input"

    def with_errors(self, errors: Mapping[str, str]) -> "AwaitingUserInput":
        """The form again, with errors by key. One for no field of its own is shown at the first."""
        keys = [each.key for each in self.fields]
        placed = {key if key in keys else keys[0]: text for key, text in errors.items()}
        return replace(self, fields=[replace(f, error=placed.get(f.key, "")) for f in self.fields])


@dataclass(frozen=True, slots=True, kw_only=True)
class AwaitingExternal:
    instructions: str
    qr_text: str | None = None
    redirect_url: str | None = None
    redirect_form: Mapping[str, str] | None = None
    """Fields that the browser posts to `redirect_url`, for providers that take no plain link."""
    poll_interval_ms: int = 1000
    kind: Literal["awaiting_external"] = "awaiting_external"


@dataclass(frozen=True, slots=True)
class Done:
    config: Mapping[str, Any]
    kind: Literal["done"] = "done"


@dataclass(frozen=True, slots=True)
class SetupError:
    message: str
    kind: Literal["error"] = "error"


SetupState = AwaitingUserInput | AwaitingExternal | Done | SetupError


@dataclass(frozen=True, slots=True)
class Begun:
    session_id: str
    """The plugin's own name for the session. Clients see an unguessable one instead."""
    state: SetupState


@dataclass(frozen=True, slots=True)
class OAuthRedirect:
    """Put both in the provider's authorisation URL."""

    redirect_uri: str
    state: str


class SetupContext(Protocol):
    agent_id: str
    public_url: str | None
    store: State
    """Private to this setup session, shared by every server, and gone when the session expires."""
    http: Http
    """Uses the `proxy` that was given in this session's input, if any."""
    log: logging.Logger

    async def oauth_redirect(self) -> OAuthRedirect:
        """A single-use `state`. The provider's redirect arrives at the setup's `callback`."""


class ChannelSetup(Protocol):
    """Steps may raise a `ChannelError`; its message becomes an error state.

    Three more methods are optional:

        async def submit(self, session_id, input, ctx) -> SetupState
        async def callback(self, session_id, query, ctx) -> SetupState
        async def cancel(self, session_id, ctx) -> None
    """

    async def begin(self, input: Mapping[str, Any], ctx: SetupContext) -> Begun: ...

    async def poll(self, session_id: str, ctx: SetupContext) -> SetupState: ...


class SetupSteps:
    """A `ChannelSetup` whose steps share a `session`: a dict of JSON values that is kept for them.

    Write `on_poll`, and whichever of the other three must do more than their default.
    """

    async def on_begin(self, input: Json, session: Json, ctx: SetupContext) -> SetupState:
        return await self.on_submit(input, session, ctx)

    async def on_submit(self, input: Json, session: Json, ctx: SetupContext) -> SetupState:
        return await self.on_poll(session, ctx)

    async def on_callback(self, query: Json, session: Json, ctx: SetupContext) -> SetupState:
        return await self.on_poll(session, ctx)

    async def on_poll(self, session: Json, ctx: SetupContext) -> SetupState:
        raise NotImplementedError(f"{type(self).__name__} has no on_poll.")

    async def begin(self, input: Mapping[str, Any], ctx: SetupContext) -> Begun:
        return Begun("setup", await _in_session(ctx, self.on_begin, dict(input)))

    async def submit(self, session_id: str, input: Json, ctx: SetupContext) -> SetupState:
        return await _in_session(ctx, self.on_submit, input)

    async def callback(self, session_id: str, query: Json, ctx: SetupContext) -> SetupState:
        return await _in_session(ctx, self.on_callback, query)

    async def poll(self, session_id: str, ctx: SetupContext) -> SetupState:
        return await _in_session(ctx, self.on_poll)


async def _in_session(
    ctx: SetupContext, step: Callable[..., Awaitable[SetupState]], *given: Json
) -> SetupState:
    """The session is saved after an error too, so that nothing has to be typed twice."""
    before = await ctx.store.get("session", {})
    session = deepcopy(before)
    try:
        return await step(*given, session, ctx)
    finally:
        if session != before:
            await ctx.store.set("session", session)


def entered(model: type[BaseModel], input: Mapping[str, Any]) -> Json:
    """What a step's input says about the model's fields, without those that were left empty."""
    given = filled_in(input) | {key: value for key, value in input.items() if value is False}
    return {key: value for key, value in given.items() if key in model.model_fields}
