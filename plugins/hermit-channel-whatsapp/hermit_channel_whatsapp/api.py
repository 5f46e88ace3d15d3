import hmac
import re
from collections.abc import AsyncIterator
from typing import Any

from yarl import URL

from hermit.sdk import Attachment, ChannelError, Http, Refused, error_body, is_hosted_at

from .config import Settings
from .errors import classify

MEDIA_HOSTS = ("fbsbx.com", "facebook.com", "whatsapp.net")


def signature(secret: str, data: bytes) -> str:
    return hmac.digest(secret.encode(), data, "sha256").hex()


def digits(number: str) -> str:
    return re.sub("[^0-9]", "", number)


class Api:
    def __init__(self, config: Settings, http: Http) -> None:
        self.number = config.phone_number_id
        self._base, self._http = config.api_base, http
        self._headers = {"Authorization": f"Bearer {config.access_token}"}
        # Some apps require it. For the rest, it makes Meta check the app secret for us.
        self._proof = signature(config.app_secret, config.access_token.encode())

    async def call(self, method: str, path: str, fields: str = "", **options: Any) -> Any:
        params = {"appsecret_proof": self._proof} | ({"fields": fields} if fields else {})
        response = await self._http.request(
            method, f"{self._base}/{path}", params=params, headers=self._headers, **options
        )
        if response.status < 300:
            return response.json()
        failure: ChannelError = Refused(f"Meta answered {response.status}.")
        if (error := error_body(response).get("error")) and isinstance(error, dict):
            failure = classify(error)
        if isinstance(failure, Refused) or response.status == 429:
            response.raise_if_temporary()
        raise failure

    async def about(self, fields: str) -> Any:
        return await self.call("GET", self.number, fields)

    async def message(self, **fields: Any) -> Any:
        body = {"messaging_product": "whatsapp", **fields}
        return await self.call("POST", f"{self.number}/messages", json=body)

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        # Asked for now, since an address lasts only five minutes.
        url = (await self.call("GET", attachment.ref["id"]))["url"]
        if not is_hosted_at(url, MEDIA_HOSTS, self._base):
            raise Refused(f"The file is at {URL(url).host}, which is not one of Meta's hosts.")
        async for chunk in self._http.download(url, headers=self._headers):
            yield chunk
