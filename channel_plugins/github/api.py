"""The one path to GitHub's REST API, as a token's account, an App, or an App's installation."""

import re
import time
from datetime import datetime
from functools import partial
from typing import Any

from yarl import URL

from channel_plugins.github import keys
from channel_plugins.github.config import GitHubConfig
from hermit.sdk import (
    Address,
    ExpiringToken,
    Http,
    HttpResponse,
    NeedsSetup,
    RateLimited,
    Refused,
    error_body,
    retry_after,
)

Json = dict[str, Any]

ACCEPT = "application/vnd.github+json"
SECONDARY_LIMIT_SECONDS = 60


class Api:
    def __init__(self, config: GitHubConfig, http: Http) -> None:
        self.config = config
        self.http = http
        self.is_app = config.token is None
        self._tokens: dict[int, ExpiringToken] = {}

    async def call(self, method: str, path: str, **options: Any) -> HttpResponse:
        """As the token's account, or as the App itself."""
        config = self.config
        token = config.token or keys.jwt(config.app_id or "", config.private_key or "")
        response = await self._send(method, path, token, **options)
        return checked(response, "private_key" if self.is_app else "token")

    async def in_repo(
        self, address: Address, method: str, path: str, **options: Any
    ) -> HttpResponse:
        """`path` is below the address's repository."""
        path = f"/repos/{address['repo']}{path}"
        if not self.is_app:
            return await self.call(method, path, **options)
        installation = address["installation"]
        if installation not in self._tokens:
            self._tokens[installation] = ExpiringToken(partial(self._issue, installation))
        tokens = self._tokens[installation]
        response = await self._send(method, path, token := await tokens.get(), **options)
        if response.status == 401:
            response = await self._send(method, path, await tokens.get(refused=token), **options)
        return checked(response, "private_key")

    async def _issue(self, installation: int) -> tuple[str, float]:
        path = f"/app/installations/{installation}/access_tokens"
        issued = (await self.call("POST", path)).json()
        return issued["token"], moment(issued["expires_at"]) - time.time()

    async def _send(
        self, method: str, path: str, token: str, accept: str = ACCEPT, **options: Any
    ) -> HttpResponse:
        headers = {"Authorization": f"Bearer {token}", "Accept": accept}
        # A renamed repository redirects. aiohttp drops the token if that leaves the origin.
        return await self.http.request(
            method, self.config.api_base + path, headers=headers, allow_redirects=True, **options
        )


def moment(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def linked_page(response: HttpResponse, relation: str) -> dict[str, str] | None:
    """The query of the next, last or previous page. The link's host is not trusted."""
    link = re.search(rf'<([^<>]*)>; *rel="{relation}"', response.headers.get("Link", ""))
    return dict(URL(link[1]).query) if link else None


def checked(response: HttpResponse, credential: str | None = None) -> HttpResponse:
    status, headers = response.status, response.headers
    if status < 300:
        return response
    if status in (403, 429) and (wait := _rate_limit(response)) is not None:
        said = f"GitHub's rate limit is reached, for {wait:.0f} s."
        raise RateLimited(said, retry_after=wait)
    response.raise_if_temporary()
    cause = str(error_body(response).get("message", "no reason given"))[:300].rstrip(".")
    if status == 401:
        name = "token" if credential == "token" else "App ID and private key"
        raise NeedsSetup(f"GitHub does not accept the {name}: {cause}.", field=credential)
    advice = ""
    if status == 403 and (needed := headers.get("X-Accepted-GitHub-Permissions")):
        advice = f" It takes the permission {needed}."
    elif status == 404:
        advice = " It does not exist, or the bot has no access to it."
    raise Refused(f"GitHub answered {status}: {cause}.{advice}")


def _rate_limit(response: HttpResponse) -> float | None:
    """Seconds to wait; None for a 403 that is about permissions."""
    headers = response.headers
    if (wait := retry_after(headers)) is not None:
        return wait
    reset = headers.get("X-RateLimit-Reset", "")
    if headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 1)
    if response.status == 429 or "rate limit" in response.text.lower():
        return SECONDARY_LIMIT_SECONDS
    return None
