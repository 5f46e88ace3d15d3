"""The one path to Slack's Web API, which reports most errors as 200 with `ok: false`."""

from collections.abc import Collection
from typing import Any

from channel_plugins.slack.config import SlackConfig
from hermit.sdk import (
    ChannelError,
    ErrorCodes,
    Http,
    HttpResponse,
    MarkupRefused,
    NeedsSetup,
    Refused,
    is_hosted_at,
    retry_after,
)

Json = dict[str, Any]

_SIGNED_OUT = {
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "not_allowed_token_type",
}
_CODES = ErrorCodes(
    rate_limits={"ratelimited", "rate_limited"},
    temporary={
        "service_unavailable",
        "request_timeout",
        "org_login_required",
        "team_added_to_org",
    },
    may_have_worked={"internal_error", "fatal_error"},
    bad_markup={"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long"},
    advice={
        "not_in_channel": "Invite the bot to that channel.",
        "channel_not_found": "The channel does not exist, or the bot is not in it.",
        "is_archived": "The channel is archived.",
        "messages_tab_disabled": "Turn on the Messages tab under App Home.",
    },
)


class Api:
    def __init__(self, config: SlackConfig, http: Http) -> None:
        self.config = config
        self.http = http
        self.authorization = {"Authorization": f"Bearer {config.bot_token}"}
        self._json = {**self.authorization, "Content-Type": "application/json; charset=utf-8"}

    async def call(self, method: str, expect: Collection[str] = (), **arguments: Any) -> Json:
        """An error in `expect` is returned instead of raised. Arguments of None are left out."""
        given = {name: value for name, value in arguments.items() if value is not None}
        url = f"{self.config.api_base}/{method}"
        if method.startswith(("chat.", "assistant.")):
            response = await self.http.request("POST", url, json=given, headers=self._json)
        else:  # Methods that read take no JSON.
            response = await self.http.request("POST", url, data=given, headers=self.authorization)
        return result(method, response, expect)

    async def identify(self) -> tuple[Json, set[str] | None]:
        """Who the bot is, and its scopes if Slack lists them."""
        url = f"{self.config.api_base}/auth.test"
        response = await self.http.request("POST", url, headers=self.authorization)
        identity, scopes = result("auth.test", response), response.headers.get("X-OAuth-Scopes")
        return identity, None if scopes is None else set(scopes.replace(",", " ").split())

    async def socket_url(self) -> str:
        method = "apps.connections.open"
        url = f"{self.config.api_base}/{method}"
        headers = {"Authorization": f"Bearer {self.config.app_token}"}
        response = await self.http.request("POST", url, headers=headers)
        opened = result(method, response, ("missing_scope",), "app_token")
        if not opened["ok"]:
            raise NeedsSetup("The app-level token lacks connections:write.", field="app_token")
        return str(opened["url"])

    def is_slacks(self, address: str) -> bool:
        """Whether the bot token may be sent there."""
        return is_hosted_at(address, ("slack.com", "slack-gov.com"), self.config.api_base)


def next_cursor(page: Json) -> str | None:
    """A page may be short, or even empty, without being the last."""
    return (page.get("response_metadata") or {}).get("next_cursor") or None


def result(
    method: str, response: HttpResponse, expect: Collection[str] = (), token: str = "bot_token"
) -> Json:
    response.raise_if_temporary()
    body = response.json()
    if not isinstance(body, dict) or "ok" not in body:
        raise response.unreadable(f"to {method}, but not as Slack does")
    if body["ok"] or body.get("error") in expect:
        return body
    raise _failure(method, body, response, token)


def _failure(method: str, body: Json, response: HttpResponse, token: str) -> ChannelError:
    code = str(body.get("error"))
    if code in _SIGNED_OUT:
        name = "bot token" if token == "bot_token" else "app-level token"
        return NeedsSetup(f"Slack does not accept the {name} ({code}).", field=token)
    message = f"Slack answered {method} with {code}."
    # Plain text may be longer than Markdown in a new message, but not in an edit.
    if (code, method) == ("msg_too_long", "chat.postMessage"):
        return MarkupRefused(message)
    if code == "missing_scope":
        return Refused(f"{message} Add the scope {body.get('needed')}, and reinstall the app.")
    return _CODES.error(message, code, response.status, retry_after(response.headers))
