"""Drives a channel's setup steps as the wizard does."""

import logging
import secrets
from collections.abc import Awaitable, Mapping
from typing import Any, Self

from hermit.sdk.context import State
from hermit.sdk.errors import ChannelError
from hermit.sdk.http import Http
from hermit.sdk.manifest import ChannelManifest
from hermit.sdk.setup import Done, OAuthRedirect, SetupError, SetupState
from hermit.sdk.testing.context import PUBLIC_URL, MemoryState, stored
from hermit.sdk.testing.harness import parse_config
from hermit.sdk.testing.network import LoopbackHttp, Network


class SetupHarness:
    """One setup session, and its `SetupContext`. A `Done` with an invalid config raises."""

    def __init__(self, manifest: ChannelManifest, *, public_url: str | None = PUBLIC_URL) -> None:
        assert manifest.setup, "The manifest has no `setup`."
        self._manifest = manifest
        self._setup: Any = manifest.setup
        self._session_id = ""
        self.culprit: str | None = None
        """The field that the last step's error named."""
        self.agent_id = "test"
        self.public_url = public_url
        self.store: State = MemoryState()
        self.network = Network()
        self.http: Http = LoopbackHttp(self.network)
        self.log = logging.getLogger("hermit.setup.test")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc: object) -> None:
        await self.network.session.close()

    async def oauth_redirect(self) -> OAuthRedirect:
        if not self.public_url:
            raise ChannelError("Signing in by redirect needs HERMIT_PUBLIC_URL.")
        return OAuthRedirect(f"{self.public_url}/setup/callback", secrets.token_urlsafe())

    async def begin(self, **input: Any) -> SetupState:
        async def step() -> Any:
            begun = await self._setup.begin(self._take(input), self)
            self._session_id = begun.session_id
            return begun.state

        return await self._run(step())

    async def poll(self) -> SetupState:
        return await self._run(self._setup.poll(self._session_id, self))

    async def submit(self, **input: Any) -> SetupState:
        return await self._run(self._setup.submit(self._session_id, self._take(input), self))

    async def callback(self, **query: str) -> SetupState:
        return await self._run(self._setup.callback(self._session_id, query, self))

    async def cancel(self) -> None:
        if hasattr(self._setup, "cancel"):
            await self._setup.cancel(self._session_id, self)

    def _take(self, input: Mapping[str, Any]) -> Any:
        if proxy := input.get("proxy"):
            self.http = LoopbackHttp(self.network, proxy)
        return stored(input)

    async def _run(self, step: Awaitable[SetupState]) -> SetupState:
        self.culprit = None
        try:
            state = await step
        except ChannelError as error:
            self.culprit = error.field
            return SetupError(str(error))
        if isinstance(state, Done):
            parse_config(self._manifest, stored(dict(state.config)))
        return state
