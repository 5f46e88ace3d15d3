"""The one path to the homeserver's client-server API."""

from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote

from hermit.sdk import (
    ApiError,
    Http,
    HttpResponse,
    NeedsSetup,
    RateLimited,
    Refused,
    RetryLater,
    retry_after,
)

from . import payloads

Json = dict[str, Any]

TOKEN_IN_USE = (
    "Another client or channel holds the encryption keys of this token's session. "
    "Sign in with the password, or with a new token."
)
_SIGNED_OUT = {"M_UNKNOWN_TOKEN", "M_MISSING_TOKEN", "M_USER_DEACTIVATED"}


class Api:
    def __init__(self, base: str, http: Http, token: str = "", user: str = "") -> None:
        self.base, self.http, self.user = base, http, user
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    async def get(self, *path: str, **params: str | int) -> Any:
        return await self.call("GET", *path, params=params)

    async def post(self, *path: str, json: Json) -> Any:
        return await self.call("POST", *path, json=json)

    async def put(self, *path: str, json: Json) -> Any:
        return await self.call("PUT", *path, json=json)

    async def call(
        self,
        method: str,
        *path: str,
        area: str = "client/v3",
        headers: dict[str, str] | None = None,
        **options: Any,
    ) -> Any:
        headers = self._headers | (headers or {})
        response = await self.http.request(
            method, self._url(area, path), headers=headers, **options
        )
        return _read(response)

    def download(self, *path: str) -> AsyncIterator[bytes]:
        return self.http.download(self._url("client/v1", path), headers=self._headers)

    async def device(self) -> str:
        device: str | None = (await self.get("account", "whoami")).get("device_id")
        if not device:
            raise NeedsSetup(
                "This token has no device, which encryption needs. Use one from a sign-in.",
                field="access_token",
            )
        return device

    async def own_keys(self) -> Json:
        """This account's entry in each section of a key query."""
        found = await self.post("keys", "query", json={"device_keys": {self.user: []}})
        sections = ("device_keys", "master_keys", "self_signing_keys")
        return {section: found.get(section, {}).get(self.user, {}) for section in sections}

    def _url(self, area: str, path: tuple[str, ...]) -> str:
        return "/".join([self.base, "_matrix", area, *(quote(part, safe="") for part in path)])


def _read(response: HttpResponse) -> Any:
    try:
        body = payloads.read(response.body)
    except ValueError:
        body = None
    if response.status == 200 and isinstance(body, dict | list):
        return body
    if response.status == 429 and isinstance(body, dict):
        wait = retry_after(response.headers) or body.get("retry_after_ms", 1000) / 1000
        raise RateLimited("The homeserver's rate limit was reached.", retry_after=wait, scope="bot")
    response.raise_if_temporary()
    if response.status == 413:
        raise Refused("It is larger than the homeserver takes.")
    if not isinstance(body, dict):
        # A reverse proxy answers like this while the homeserver behind it restarts.
        raise response.unreadable("but is no Matrix homeserver")
    if (code := body.get("errcode")) in _SIGNED_OUT:
        raise NeedsSetup("The homeserver does not accept this access token.", field="access_token")
    if code == "M_USER_LOCKED":
        raise RetryLater("The homeserver's administrator has locked this account.")
    reason = body.get("error") or code or f"status {response.status}"
    raise ApiError(f"The homeserver refused: {reason!s:.200}", code, response.status)
