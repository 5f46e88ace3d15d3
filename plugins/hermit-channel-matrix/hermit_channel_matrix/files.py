"""The homeserver's media store."""

import asyncio
import re
from collections.abc import AsyncIterator

from hermit.sdk import Attachment, OutgoingFile, Refused
from hermit.sdk.audio import opus_seconds

from .api import Api, Json

_ADDRESS = re.compile(r"mxc://([\w\[][\w.:\[\]-]*)/([\w-]+)", re.ASCII)
_KINDS = {"image": "m.image", "audio": "m.audio", "video": "m.video"}
_VOICE_NOTE = "org.matrix.msc3245.voice"


async def download(api: Api, attachment: Attachment) -> AsyncIterator[bytes]:
    address = _ADDRESS.fullmatch(str(attachment.ref["url"]))
    if not address:
        raise Refused("The file's address is not a Matrix one.")
    chunks = api.download("media", "download", *address.groups())
    if sealed := attachment.ref["sealed"]:
        from .crypto.attachments import decrypt

        chunks = decrypt(chunks, sealed)
    async for chunk in chunks:
        yield chunk


async def upload_limit(api: Api) -> int | None:
    limit: int | None = (await api.call("GET", "media", "config", area="client/v1")).get(
        "m.upload.size"
    )
    return limit


async def upload(api: Api, file: OutgoingFile, *, encrypt: bool) -> Json:
    """Gives the content of a message with this file."""
    # Synapse drops the connection of an upload that is too large, which looks like an outage.
    if (limit := await upload_limit(api)) and len(file.data) > limit:
        raise Refused(f"{file.name} is larger than the {limit:,} bytes that the homeserver takes.")
    content: Json = {
        "msgtype": _KINDS.get(file.media_type.partition("/")[0], "m.file"),
        "body": file.name,
        "filename": file.name,
        "info": {"mimetype": file.media_type, "size": len(file.data)},
    }
    if seconds := opus_seconds(file.data):
        length = {"duration": round(seconds * 1000)}
        content["info"] |= {"mimetype": "audio/ogg", **length}
        content |= {"msgtype": "m.audio", "org.matrix.msc1767.audio": length, _VOICE_NOTE: {}}
    if not encrypt:
        return content | {"url": await _store(api, file.data, file.media_type)}
    from .crypto import attachments

    data, sealed = await asyncio.to_thread(attachments.encrypt, file.data)
    return content | {"file": sealed | {"url": await _store(api, data, "application/octet-stream")}}


async def _store(api: Api, data: bytes, media_type: str) -> str:
    headers = {"Content-Type": media_type}
    stored = await api.call(
        "POST", "upload", area="media/v3", data=data, headers=headers, timeout=120
    )
    return str(stored["content_uri"])
