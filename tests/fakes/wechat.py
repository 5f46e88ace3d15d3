"""WeChat's iLink bot API and its media CDN."""

import asyncio
import hashlib
import itertools
import secrets
import time
from base64 import b64decode, b64encode
from collections import defaultdict
from contextlib import suppress

from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from hermit.sdk.testing import FakeServer
from tests.fakes.limits import Limits, Window

PERSON = "o9cq80person@im.wechat"
RATE_LIMITED = {"ret": -2, "errmsg": "rate limited"}
PER_BOT = Window(2, 1)
_EXPIRED = {"errcode": -14, "errmsg": "session timeout"}
_INVALID = {"ret": -3, "errmsg": "invalid arguments"}
_MEDIA = {"image": (2, 1), "file": (4, 3), "video": (5, 2)}
"""The item type and the upload type of each kind."""


def _aes(key):
    return Cipher(algorithms.AES(key), modes.ECB())


class FakeWeChat(FakeServer):
    def __init__(self):
        self.limits = Limits()
        self.hold = 35
        """Seconds for which a long poll is held."""
        self.calls = []
        self.sent = []
        self.files = []
        self.typing = []
        self.cursors = []
        self.stale = set()
        """Context tokens that are refused. With None in it, sends without one are too."""
        self.deaf = False
        self.full_urls = True
        self.verify_code = None
        self.codes = []
        self._status = {"status": "wait"}
        self._blobs, self._slots = {}, {}
        self._failures = defaultdict(list)
        self._changed = asyncio.Event()
        self._ids = itertools.count(2**63 + 1)
        self._new_bot()

    @property
    def config(self):
        urls = {"base_url": self.url, "cdn_url": f"{self.url}/c2c"}
        return {"bot_token": self.token, "user_id": PERSON, **urls}

    @property
    def texts(self):
        items = [message["item_list"][0] for message in self.sent]
        return [item["text_item"]["text"] for item in items if item["type"] == 1]

    @property
    def qr_text(self):
        return f"{self.url}/q/login?qrcode={self.codes[-1]}&bot_type=3"

    def scan(self, person=PERSON):
        """Scan and confirm. It makes a new bot, and ends the old one."""
        self._new_bot()
        bot = {"bot_token": self.token, "ilink_bot_id": self.bot_id, "baseurl": self.url}
        self.login_status("confirmed", ilink_user_id=person, **bot)

    def login_status(self, status, **fields):
        self._status = {"status": status, **fields}
        self._wake()

    def expire_session(self):
        self.token = None
        self._wake()

    def fail(self, path, body, status=200):
        """The next call to this path gets this answer."""
        self._failures[path].append(web.json_response(body, status=status))

    def say(self, *items, **fields):
        self.emit(message := self.message(*items, **fields))
        return message

    def message(self, *items, sender=PERSON, **fields):
        """Items are text, or what `media` gives."""
        return {
            "message_id": next(self._ids),
            "create_time_ms": int(time.time() * 1000),
            "from_user_id": sender,
            "to_user_id": self.bot_id,
            "group_id": "",
            "message_type": 1,
            "message_state": 2,
            "context_token": secrets.token_urlsafe(24),
            "item_list": [
                {"type": 1, "text_item": {"text": item}} if isinstance(item, str) else item
                for item in items
            ],
            **fields,
        }

    def emit(self, message):
        self._inbox.append(message)
        self._wake()

    def media(self, kind, data, *, hex_key=False, **details):
        key, name, padding = secrets.token_bytes(16), secrets.token_hex(8), 16 - len(data) % 16
        self._blobs[f"{name}+/="] = _aes(key).encryptor().update(data + bytes([padding]) * padding)
        media = {"encrypt_query_param": f"{name}+/="}
        if self.full_urls:
            media["full_url"] = f"{self.url}/c2c/download?encrypted_query_param={name}%2B%2F%3D"
        if kind == "image":
            details["aeskey"] = key.hex()
        else:
            media["aes_key"] = b64encode(key.hex().encode() if hex_key else key).decode()
        return {"type": _MEDIA[kind][0], f"{kind}_item": {"media": media, **details}}

    def _new_bot(self):
        self.bot_id = f"{secrets.token_hex(6)}@im.bot"
        self.token = f"{self.bot_id}:{secrets.token_hex(16)}"
        self._inbox = []

    def _wake(self):
        self._changed.set()
        self._changed = asyncio.Event()

    async def _hold_until(self, condition):
        with suppress(TimeoutError):
            async with asyncio.timeout(self.hold):
                while not condition():
                    await self._changed.wait()

    async def handle(self, request):
        path, headers = request.path.removeprefix("/ilink/bot/"), request.headers
        self.calls.append(path)
        if self._failures[path]:
            return self._failures[path].pop(0)
        if path.startswith("/c2c/"):
            return await self._cdn(request)
        if path.startswith("/"):
            return web.Response(status=404)
        if headers.get("iLink-App-Id") != "bot" or not headers["iLink-App-ClientVersion"].isdigit():
            return web.Response(status=412)
        if (request.method, path) == ("GET", "get_qrcode_status"):
            return web.json_response(await self._login(request.query))
        uin = b64decode(headers.get("X-WECHAT-UIN", ""))
        if headers.get("AuthorizationType") != "ilink_bot_token" or not uin.isdigit():
            return web.Response(status=412)
        if path == "get_bot_qrcode" and request.query["bot_type"] == "3":
            self.codes.append(secrets.token_hex(16))
            self._status = {"status": "wait"}
            return web.json_response({"qrcode": self.codes[-1], "qrcode_img_content": self.qr_text})
        if headers.get("Authorization") != f"Bearer {self.token}":
            return web.json_response(_EXPIRED)
        body = await request.json()
        known = body.get("base_info", {}).get("channel_version")
        return web.json_response(await self._answer(path, body) if known else _INVALID)

    async def _login(self, query):
        if query["qrcode"] not in self.codes[-1:]:
            return {"status": "expired"}
        if self.verify_code:
            if query.get("verify_code") != self.verify_code:
                return {"status": "need_verifycode"}
            self.verify_code, self._status = None, {"status": "scaned"}
        await self._hold_until(lambda: self._status["status"] != "wait")
        return self._status

    async def _answer(self, path, body):
        match path:
            case "getupdates":
                return await self._updates(body["get_updates_buf"])
            case "sendmessage":
                return self._send(body["msg"])
            case "msg/notifystart" | "msg/notifystop":
                return {"ret": 0}
            case "getconfig":
                return {"ret": 0, "typing_ticket": f"ticket-{body['ilink_user_id']}"}
            case "sendtyping" if body["typing_ticket"] == f"ticket-{body['ilink_user_id']}":
                self.typing.append(body["status"])
                return {"ret": 0}
            case "getuploadurl" if body["no_need_thumb"]:
                self._slots[name := body["filekey"]] = body
                url = f"{self.url}/c2c/upload?encrypted_query_param=up-{name}&filekey={name}"
                return (
                    {"upload_full_url": url} if self.full_urls else {"upload_param": f"up-{name}"}
                )
        return _INVALID

    async def _updates(self, cursor):
        self.cursors.append(cursor)
        token, (bot, _, read) = self.token, (cursor or f"{self.bot_id}/0").partition("/")
        if bot != self.bot_id:
            return _INVALID
        if self.deaf:
            await asyncio.Future()
        await self._hold_until(lambda: self._inbox[int(read) :] or self.token != token)
        if self.token != token:
            return _EXPIRED
        return {"msgs": self._inbox[int(read) :], "get_updates_buf": f"{bot}/{len(self._inbox)}"}

    def _send(self, message):
        [item], token = message["item_list"], message.get("context_token")
        if (message["message_type"], message["message_state"]) != (2, 2) or not message[
            "client_id"
        ]:
            return _INVALID
        issued = {m.get("context_token") for m in self._inbox}
        if token in self.stale or (token and token not in issued):
            return RATE_LIMITED
        if self.limits.spend((PER_BOT, ""))[0]:
            return RATE_LIMITED
        if item["type"] != 1:
            [kind] = [kind for kind in _MEDIA if _MEDIA[kind][0] == item["type"]]
            details = item[f"{kind}_item"]
            name, key = details["media"]["encrypt_query_param"], details["media"]["aes_key"]
            padded = (
                _aes(bytes.fromhex(b64decode(key).decode())).decryptor().update(self._blobs[name])
            )
            data, slot = padded[: -padded[-1]], self._slots[name]
            declared = slot["rawsize"], slot["rawfilemd5"], slot["media_type"]
            if declared != (len(data), hashlib.md5(data).hexdigest(), _MEDIA[kind][1]):
                return _INVALID
            self.files.append((kind, details.get("file_name"), data))
        elif not 0 < len(item["text_item"]["text"]) <= 4000:
            return _INVALID
        self.sent.append(message | (id := {"message_id": next(self._ids)}))
        return id

    async def _cdn(self, request):
        name = request.query["encrypted_query_param"]
        if "Authorization" not in request.headers:
            if request.path == "/c2c/download" and name in self._blobs:
                return web.Response(body=self._blobs[name])
            data, key = await request.read(), request.query.get("filekey")
            if name == f"up-{key}" and len(data) == self._slots[key]["filesize"]:
                self._blobs[key] = data
                return web.Response(headers={"x-encrypted-param": key})
        return web.Response(status=400, headers={"x-error-message": "bad request"})
