"""Calls to signal-cli-rest-api, and what its errors mean."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from hermit.sdk import (
    Attachment,
    ChannelError,
    Http,
    HttpResponse,
    NeedsSetup,
    RateLimited,
    Refused,
    RetryLater,
    error_body,
    retry_after,
)
from hermit_channel_signal.config import SignalConfig

Json = dict[str, Any]

VERSION = "0.102"
"""The first release with the manual mode, in which messages wait at Signal until Hermit listens."""
MANUAL_MODE = "JSON_RPC_RECEIVE_MODE=manual"
RUN_COMMAND = f"""\
docker run -d --name signal --restart unless-stopped \\
  -p 127.0.0.1:8080:8080 \\
  -e MODE=json-rpc -e {MANUAL_MODE} \\
  -v signal:/home/.local/share/signal-cli \\
  bbernhard/signal-cli-rest-api:{VERSION}"""

PROBE_SECONDS = 8
CAPTCHA_SECONDS = 300

# Nearly every failure is a 400, so only its text says what to do next.
_UNLINKED = re.compile(
    r"authorization ?failed|account does not exist|NotRegisteredException|DeviceDeregistered", re.I
)
_FINAL = re.compile(
    r"untrusted|unregistered|is not registered|invalid|not a member|not found|not allowed"
    r"|couldn't process request|please (provide|specify|first)|base64|exceeds|too large",
    re.I,
)
_NEVER_LEFT = re.compile(r"inactive|UnknownHost|refused|rate.?limit", re.I)


def can_wait(version: str) -> bool:
    """False for anything but a release's number."""
    release = re.fullmatch(r"(\d+)\.(\d+)(\.\d+)?", version)
    return bool(release and [int(release[1]), int(release[2])] >= [*map(int, VERSION.split("."))])


class Service:
    def __init__(self, config: SignalConfig, http: Http) -> None:
        self.url = config.http_url
        self.account = config.account
        self.http = http
        self.version = "unknown"
        """As of the last `require_json_rpc`."""

    async def call(self, method: str, path: str, **options: Any) -> Any:
        response = await self.http.request(method, self.url + path, **options)
        if response.status >= 300:
            raise self._failure(response)
        return response.json() if response.body else None

    async def require_json_rpc(self) -> None:
        try:
            about = await self.call("GET", "/v1/about", timeout=PROBE_SECONDS)
        except ChannelError as error:
            raise Refused(
                f"signal-cli-rest-api does not answer at this address. {error}", field="http_url"
            ) from None
        mode = about.get("mode") if isinstance(about, dict) else None
        if not mode:
            raise Refused("What answers here is not signal-cli-rest-api.", field="http_url")
        if not mode.startswith("json-rpc"):
            raise Refused(
                f"The service runs in {mode} mode. Start it with MODE=json-rpc.", field="http_url"
            )
        self.version = str(about.get("version") or "unknown")[:40]

    async def accounts(self) -> list[str]:
        """Bare numbers up to 0.101. Then objects, where an account may have only its id."""
        listed = await self.call("GET", "/v1/accounts", timeout=PROBE_SECONDS) or []
        return [it if isinstance(it, str) else it["number"] or it["aci"] for it in listed]

    async def reach_signal(self) -> None:
        """The service goes on listing an unlinked account. This call has to ask Signal itself."""
        await self.call("GET", f"/v1/devices/{self.account}", timeout=PROBE_SECONDS)

    async def is_revoked(self) -> bool:
        """False unless Signal says so."""
        with suppress(RetryLater, Refused):
            try:
                await self.reach_signal()
            except NeedsSetup:
                return True
        return False

    async def require_link(self) -> None:
        if self.account not in await self.accounts() or await self.is_revoked():
            raise self._unlinked()

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        name = quote(attachment.ref["id"], safe="")
        return self.http.download(f"{self.url}/v1/attachments/{name}")

    def _unlinked(self) -> NeedsSetup:
        return NeedsSetup(
            f"{self.account} is not linked to the service. Run the setup to link it.",
            field="account",
        )

    def _failure(self, response: HttpResponse) -> ChannelError:
        body = error_body(response)
        if not isinstance(body.get("error"), str):
            response.raise_if_temporary()
            return Refused(f"The service answered with status {response.status}.")
        text = body["error"].strip()[:300]
        if response.status == 429:
            if challenge := next(filter(None, body.get("challenge_tokens") or ()), None):
                return RateLimited(
                    f"Signal wants a captcha solved before it sends more. Challenge: {challenge}",
                    retry_after=CAPTCHA_SECONDS,
                )
            wait = retry_after(response.headers)
            return RateLimited("Signal is limiting this account's rate.", retry_after=wait)
        if _UNLINKED.search(text) or f"{self.account} is not registered" in text:
            return self._unlinked()
        if _FINAL.search(text):
            return Refused(f"Signal refused it: {text}")
        return RetryLater(f"Signal failed: {text}", outcome_unknown=not _NEVER_LEFT.search(text))
