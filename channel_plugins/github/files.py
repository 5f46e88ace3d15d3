"""Uploads, which a comment holds only as links. No credential goes along with a download."""

import asyncio
import html
import mimetypes
import re
from collections.abc import AsyncIterator
from dataclasses import replace

from yarl import URL

from channel_plugins.github.api import Api
from channel_plugins.github.config import site_of
from hermit.sdk import Address, Attachment, ChannelError, Message, Refused

LOOK_UP_SECONDS = 4
"""Of the ten that GitHub allows for an acknowledgement."""
MAX_FILES = 20
_IMAGE = re.compile(r'<img [^<>]*?(?<![\w-])src="([^"]+)"')


class Files:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._site = site_of(api.config.api_base)
        uploads = re.escape(f"{self._site}/user-attachments/files/")
        self._document = re.compile(rf"{uploads}[0-9]+/\w[\w.%+-]*")

    async def attach(self, message: Message) -> Message:
        files, unsupported = await self.linked_in(message.text, message.address)
        return replace(message, attachments=files, unsupported=unsupported)

    async def linked_in(self, text: str, address: Address) -> tuple[tuple[Attachment, ...], str]:
        """With what could not be looked up. The address's `source` is where the text stands."""
        documents = list(dict.fromkeys(self._document.findall(text)))[:MAX_FILES]
        files = [_attachment(URL(url).name, {"url": url}) for url in documents]
        unsupported = ""
        if f"{self._site}/user-attachments/assets/" in text:
            where = {key: address[key] for key in ("repo", "installation", "source")}
            try:
                async with asyncio.timeout(LOOK_UP_SECONDS):
                    files += [_attachment(name, where) for name in await self._images(where)]
            except (ChannelError, TimeoutError):
                unsupported = "an image"
        return tuple(files), unsupported

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        ref = attachment.ref
        # An image's signed address lasts five minutes, so it is asked for again.
        url = ref.get("url") or (await self._images(ref)).get(attachment.name)
        if not url:
            raise Refused("The image is no longer in the comment.")
        async for chunk in self._api.http.download(url):
            yield chunk

    async def _images(self, where: Address) -> dict[str, str]:
        """Addresses by file name. Only the rendered comment gives a type, and a signed address."""
        rendered = await self._api.in_repo(
            where, "GET", where["source"], accept="application/vnd.github.html+json"
        )
        sources = map(html.unescape, _IMAGE.findall(rendered.json().get("body_html") or ""))
        urls = [url for url in sources if self._is_upload(url)][:MAX_FILES]
        return {URL(url).name: url for url in urls}

    def _is_upload(self, url: str) -> bool:
        hosted = re.match(r"https://(?:private-)?user-images\.githubusercontent\.com/", url)
        return bool(hosted) or url.startswith(f"{self._site}/user-attachments/")


def _attachment(name: str, ref: Address) -> Attachment:
    guess = "text/plain" if name.endswith(".log") else mimetypes.guess_type(name)[0]
    return Attachment(ref=ref, name=name, media_type=guess or "application/octet-stream")
