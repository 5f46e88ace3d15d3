"""One call to a plugin's setup. Whatever it returns or raises becomes a state."""

import logging
from dataclasses import replace
from typing import Any

from aiohttp import ClientSession
from django.conf import settings

from channel_plugins import configs
from channel_plugins.setup import secrets, sessions
from channel_plugins.setup.sessions import Session
from channel_plugins.setup.states import BadState, checked
from hermit import logs
from hermit.sdk import (
    AwaitingExternal,
    Begun,
    ChannelError,
    ChannelManifest,
    Done,
    Http,
    OAuthRedirect,
    RetryLater,
    SetupError,
    SetupState,
)

log = logging.getLogger("hermit.setup")

CALLBACK_PATH = "/api/setup/callback"

_STILL_TRYING = "\n\nStill trying. "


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


async def call(
    manifest: ChannelManifest, session: Session, method: str, *arguments: Any
) -> SetupState:
    with secrets.protect(session.secrets):
        try:
            returned = await getattr(manifest.setup, method)(*arguments)
            if method == "cancel":
                return session.state
            return _accept(manifest, session, method, returned)
        except ChannelError as error:
            if method == "poll" and (waiting := _still_waiting(session.state, error)):
                return waiting
            session.culprit = str(error.field or "")
            return SetupError(logs.describe(str(error)))
        except (Exception, SystemExit) as error:
            log.exception("The setup of %s failed in %s", manifest.key, method)
            cause = logs.describe(str(error) if isinstance(error, BadState) else error)
            return SetupError(f"The {manifest.display_name} plugin failed: {cause}")


def _accept(manifest: ChannelManifest, session: Session, method: str, returned: Any) -> SetupState:
    if method == "begin":
        if not isinstance(returned, Begun) or not isinstance(returned.session_id, str):
            raise BadState("begin must return Begun(session_id, state)")
        session.plugin_id, returned = returned.session_id, returned.state
    state = checked(returned)
    if isinstance(state, Done):
        return Done(configs.replacing(manifest.config_model, state.config))
    return state


def _still_waiting(state: SetupState, error: ChannelError) -> SetupState | None:
    """Starting again would lose what the provider has made so far, such as an app's key."""
    if not (isinstance(state, AwaitingExternal) and isinstance(error, RetryLater)):
        return None
    asked = state.instructions.partition(_STILL_TRYING)[0]
    return replace(state, instructions=asked + _STILL_TRYING + logs.describe(str(error)))
