"""Files, which WeChat keeps on its CDN under AES-128-ECB."""

import hashlib
import secrets
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator
from io import BytesIO
from typing import Any
from urllib.parse import urlencode

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from hermit.sdk import Attachment, OutgoingFile, Refused
from hermit_channel_wechat.api import Bot, Json, require_platform
from hermit_channel_wechat.inbound import Item

MAX_FILE_BYTES = 100 << 20
UPLOAD_SECONDS = 120
_PADDING = PKCS7(128)
_SHOWN_AS_IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp")


async def download(bot: Bot, attachment: Attachment) -> AsyncIterator[bytes]:
    media = attachment.ref
    query = {"encrypted_query_param": media.get("encrypt_query_param")}
    chunks = bot.http.download(_address(bot, media.get("full_url"), "download", query))
    if not media.get("aes_key"):
        async for chunk in chunks:
            yield chunk
        return
    try:
        key = b64decode(media["aes_key"])
        decryptor = _cipher(key if len(key) == 16 else bytes.fromhex(key.decode())).decryptor()
        unpadder = _PADDING.unpadder()
        async for chunk in chunks:
            yield unpadder.update(decryptor.update(chunk))
        yield unpadder.update(decryptor.finalize()) + unpadder.finalize()
    except ValueError:
        raise Refused("The file could not be decrypted with the key that came with it.") from None


async def upload(bot: Bot, file: OutgoingFile) -> Json:
    """Gives the item that shows the file in a message."""
    if len(file.data) > MAX_FILE_BYTES:
        raise Refused(f"The file is over {MAX_FILE_BYTES >> 20} MiB.")
    key, padder = secrets.token_bytes(16), _PADDING.padder()
    sealed = _cipher(key).encryptor().update(padder.update(file.data) + padder.finalize())
    # Audio goes as a file, since WeChat silently discards a bot's voice messages.
    details: Json
    if file.media_type in _SHOWN_AS_IMAGES:
        item, upload_type, details = Item.IMAGE, 1, {"mid_size": len(sealed)}
    elif file.media_type == "video/mp4":
        item, upload_type, details = Item.VIDEO, 2, {"video_size": len(sealed)}
    else:
        item, upload_type = Item.FILE, 3
        details = {"file_name": file.name, "len": str(len(file.data))}
    wanted = {
        "filekey": secrets.token_hex(16),
        "media_type": upload_type,
        "to_user_id": file.address["to"],
        "rawsize": len(file.data),
        "rawfilemd5": hashlib.md5(file.data, usedforsecurity=False).hexdigest(),
        "filesize": len(sealed),
        "no_need_thumb": True,
        "aeskey": key.hex(),
    }
    slot = await bot.call("getuploadurl", wanted)
    query = {"encrypted_query_param": slot.get("upload_param"), "filekey": wanted["filekey"]}
    url = _address(bot, slot.get("upload_full_url"), "upload", query)
    response = await bot.http.request("POST", url, data=BytesIO(sealed), timeout=UPLOAD_SECONDS)
    response.raise_if_temporary()
    if not (stored := response.headers.get("x-encrypted-param")):
        why = response.headers.get("x-error-message") or f"status {response.status}"
        raise Refused(f"WeChat did not take the file: {why}")
    details["media"] = {
        "encrypt_query_param": stored,
        "aes_key": b64encode(key.hex().encode()).decode(),
        "encrypt_type": 1,
    }
    return {"type": item, f"{item.name.lower()}_item": details}


def _cipher(key: bytes) -> Cipher[modes.ECB]:
    return Cipher(algorithms.AES128(key), modes.ECB())


def _address(bot: Bot, named: str | None, action: str, query: dict[str, Any]) -> str:
    config = bot.config
    if named:
        return require_platform(named.strip(), config.base_url, config.cdn_url)
    if not all(query.values()):
        raise Refused(f"WeChat gave no address for the {action}.")
    return f"{config.cdn_url}/{action}?{urlencode(query)}"
