"""The one path for calls to the Open Platform: it holds the tenant token, and classes errors."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any, TypeVar
from urllib.parse import quote

from aiohttp import ClientResponse, FormData

from channel_plugins.feishu.config import Brand, FeishuConfig
from hermit.sdk import (
    ApiError,
    ErrorCodes,
    ExpiringToken,
    Http,
    HttpResponse,
    NeedsSetup,
    RetryLater,
    retry_after,
)

Json = dict[str, Any]
T = TypeVar("T")

_STALE_TOKEN = {99991661, 99991663, 99991664, 99991665, 99991668}
_BAD_APP_ID = 10003
_CODES = ErrorCodes(
    rate_limits={429, 99991400, 230020, 11232, 11233},
    may_have_worked={408, *range(500, 600), 230049, 200810, 300120},
    bad_markup={230001, 230025, 230099, 11310, 200220, 200860},
    advice={
        230002: "The bot is not in that group.",
        230006: "Add the Bot capability to the app, and publish a version.",
        230013: "The person is outside the app's availability range.",
        99991403: "The organisation's monthly quota of API calls is used up.",
        99991672: "Add the permission in the developer console, and publish a version.",
    },
)


def path(template: str, *ids: str) -> str:
    return template.format(*(quote(id, safe="") for id in ids))


class Api:
    def __init__(self, brand: Brand, config: FeishuConfig, http: Http) -> None:
        self.brand = brand
        self._config = config
        self._http = http
        self._token = ExpiringToken(self.sign_in)

    async def call(
        self, method: str, path: str, *, form: Callable[[], FormData] | None = None, **options: Any
    ) -> Json:
        """The answer's `data`. `form` makes an upload's body, which can be sent only once."""

        async def attempt(headers: dict[str, str]) -> Json:
            given = options | {"data": form(), "timeout": 150} if form else options
            response = await self._http.request(method, self._url(path), headers=headers, **given)
            return self.read(response)

        answer = await self._authorized(attempt)
        return answer.get("data") or answer

    async def download(self, path: str, kind: str) -> AsyncIterator[bytes]:
        async def attempt(headers: dict[str, str]) -> ClientResponse:
            call = self._http.stream("GET", self._url(path), headers=headers, params={"type": kind})
            response = await opened.enter_async_context(call)
            if response.status != 200:
                self.read(HttpResponse(response.status, response.headers, await response.read()))
            return response

        async with AsyncExitStack() as opened:
            async for chunk in (await self._authorized(attempt)).content.iter_any():
                yield chunk

    async def sign_in(self) -> tuple[str, float]:
        credentials = {"app_id": self._config.app_id, "app_secret": self._config.app_secret}
        url = self._url("/auth/v3/tenant_access_token/internal")
        try:
            answer = self.read(await self._http.request("POST", url, json=credentials))
        except ApiError as error:
            raise NeedsSetup(
                f"{error} Check the App ID and App Secret, and that the app was made at "
                f"{self.brand.console}.",
                field="app_id" if error.code == _BAD_APP_ID else "app_secret",
            ) from None
        return answer["tenant_access_token"], answer["expire"]

    def read(self, response: HttpResponse) -> Json:
        """The code in the body decides, since throttling may come as 400 and failure as 200."""
        status, headers = response.status, response.headers
        if status in (400, 404, 405, 413) and "json" not in headers.get("Content-Type", ""):
            raise ApiError(f"{self.brand.name} answered {status}.", status, status)
        answer: Json = response.json()
        code = answer.get("code") or (0 if status < 300 else status)
        if not code:
            return answer
        said = f"{self.brand.name} answered {str(answer.get('msg')).rstrip('.'):.500} ({code})."
        reset = {"Retry-After": headers.get("x-ogw-ratelimit-reset", "")}
        raise _CODES.error(said, code, status, retry_after(reset) or retry_after(headers))

    async def _authorized(self, attempt: Callable[[dict[str, str]], Awaitable[T]]) -> T:
        """Once more with a fresh token, if the platform has ended the first one early."""
        token = ""
        for _ in range(2):
            token = await self._token.get(refused=token)
            try:
                return await attempt({"Authorization": f"Bearer {token}"})
            except ApiError as error:
                if error.code not in _STALE_TOKEN:
                    raise
                said = str(error)
        raise RetryLater(f"{said} A fresh token was refused too.")

    def _url(self, path: str) -> str:
        return f"{self._config.api_base}/open-apis{path}"
