"""A fake Telegram Bot API."""

import asyncio
import html
import itertools
import json
import re
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web

from benchmarks.relay.fakes.calls import END_MARKER, Call, Json

TOKEN = "1000001:relayrelayrelayrelayrelayrelayrelay"
TEXT_LIMIT = 4096
RICH_TEXT_LIMIT = 32768
MAX_UPDATES = 100
MAX_POLL_SECONDS = 50
MAX_CONNECTIONS = 40
WEBHOOK_ATTEMPTS = 1200
WEBHOOK_RETRY_SECONDS = 0.1


class ApiError(Exception):
    """A Bot API refusal."""

    def __init__(self, status: int, description: str, retry_after: int | None = None) -> None:
        self.status = status
        self.body: Json = {"ok": False, "error_code": status, "description": description}
        if retry_after is not None:
            self.body["parameters"] = {"retry_after": retry_after}


@dataclass(slots=True)
class Ask:
    """One user message, and when its complete reply became visible."""

    number: int
    chat_id: int
    token: str
    update: Json
    offered_at: float
    answered_at: float | None = None
    done: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class Bot:
    """Everything Telegram holds for one token."""

    user: Json
    pending: dict[int, Json] = field(default_factory=dict)  # unconfirmed updates
    chats: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    drafts: dict[int, str] = field(default_factory=dict)
    webhook_url: str = ""
    secret_token: str = ""
    slots: asyncio.Semaphore = field(default_factory=asyncio.Semaphore)
    lanes: dict[Any, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    poll: asyncio.Event = field(default_factory=asyncio.Event)


def rendered(params: Json) -> str:
    """The text a reader would see, length-checked. Markup is stripped, not validated."""
    text, limit = str(params.get("text", "")), TEXT_LIMIT
    mode = str(params.get("parse_mode", "")).lower()
    if rich := params.get("rich_message"):
        rich = json.loads(rich) if isinstance(rich, str) else rich
        text, limit = rich.get("markdown") or rich.get("html") or "", RICH_TEXT_LIMIT
    elif mode == "html":
        text = html.unescape(re.sub(r"<[^>]*>", "", text))
    elif mode == "markdownv2":
        text = re.sub(r"\\(.)|[*_~`|]", lambda m: m[1] or "", text)
    if len(text.encode("utf-16-le", "surrogatepass")) // 2 > limit:
        raise ApiError(400, "Bad Request: message is too long")
    return text.strip()


def chat_of(chat_id: int) -> Json:
    if chat_id < 0:
        return {"id": chat_id, "type": "supergroup", "title": "Group"}
    return {"id": chat_id, "type": "private", "first_name": "User"}


class Telegram:
    """The Bot API, for any number of tokens. Negative chat ids are groups."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._bots: dict[str, Bot] = {}
        self._asks: dict[int, Ask] = {}
        self._faults: dict[str, list[ApiError]] = defaultdict(list)
        self._update_ids = itertools.count(1)
        self._message_ids = itertools.count(1)
        self._deliveries: dict[int, asyncio.Task[None]] = {}
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(total=60)
        )

    def bot(self, token: str = TOKEN) -> Bot:
        if token not in self._bots:
            prefix = token.partition(":")[0]
            if not prefix.isdecimal():
                raise ApiError(401, "Unauthorized")
            name = f"relay{prefix}_bot"
            user = {"id": int(prefix), "is_bot": True, "first_name": "Relay", "username": name}
            self._bots[token] = Bot(user)
        return self._bots[token]

    def say(self, chat_id: int, text: str = "Hello", token: str = TOKEN, **extra: Any) -> Ask:
        """Offer a user message with a fresh marker appended; `extra` overrides its fields."""
        number = next(self._message_ids)
        message = {
            "message_id": number,
            "date": int(time.time()),
            "chat": chat_of(chat_id),
            "from": {"id": abs(chat_id), "is_bot": False, "first_name": "User"},
            "text": f"{text} mark{number}x",
            **extra,
        }
        update = self.push({"message": message}, token)
        self._asks[number] = Ask(number, chat_id, token, update, time.monotonic())
        return self._asks[number]

    def push(self, update: Json, token: str = TOKEN) -> Json:
        """Offer any update. One that already has an `update_id` is a redelivery."""
        update = {"update_id": next(self._update_ids), **update}
        bot = self.bot(token)
        bot.pending[update["update_id"]] = update
        bot.poll.set()
        self._dispatch(bot, update)
        return update

    async def answered(self, ask: Ask, timeout: float = 30) -> bool:
        """Wait until a message (not a draft) in the ask's chat shows its end marker."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await ask.done.wait()
        return ask.done.is_set()

    def visible(self, chat_id: int, token: str = TOKEN) -> list[str]:
        """The bot's messages in a chat, after edits and deletions."""
        return list(self.bot(token).chats[chat_id].values())

    def copies(self, ask: Ask) -> int:
        """How many complete replies to `ask` are visible: 0 is lost, above 1 is duplicated."""
        return sum(t.count(f"done{ask.number}x") for t in self.visible(ask.chat_id, ask.token))

    def fail(self, method: str, status: int, times: int = 1, retry_after: int = 1) -> None:
        """Refuse the next `times` calls of `method`, without applying them."""
        wait = retry_after if status == 429 else None
        text = f"Too Many Requests: retry after {wait}" if status == 429 else "Injected failure"
        self._faults[method.lower()] += [ApiError(status, text, wait) for _ in range(times)]

    def set_webhook(
        self, url: str, secret: str = "", token: str = TOKEN, connections: int = MAX_CONNECTIONS
    ) -> None:
        """Deliver by webhook from now on, to loopback only. An empty `url` removes it."""
        if url and urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"):
            raise ApiError(400, "Bad Request: bad webhook: only loopback is reachable")
        bot = self.bot(token)
        bot.webhook_url, bot.secret_token = url, secret
        bot.slots = asyncio.Semaphore(max(1, min(connections, MAX_CONNECTIONS)))
        bot.poll.set()
        for update in bot.pending.values():
            self._dispatch(bot, update)

    async def close(self) -> None:
        for task in self._deliveries.values():
            task.cancel()
        await asyncio.gather(*self._deliveries.values(), return_exceptions=True)
        await self._http.close()

    async def handle(self, request: web.BaseRequest) -> web.Response:
        token, _, method = request.path.removeprefix("/bot").partition("/")
        call = Call(time.monotonic(), token, method, dict(request.query))
        self.calls.append(call)
        try:
            if request.content_type == "application/json":
                call.params.update(json.loads(await request.read() or b"{}"))
            else:
                call.params.update(await request.post())
            if faults := self._faults.get(method.lower()):
                raise faults.pop(0)
            body = {"ok": True, "result": await self._run(token, method.lower(), call.params)}
            call.status = 200
        except ApiError as error:
            body, call.status = error.body, error.status
        except (KeyError, TypeError, ValueError) as error:
            body, call.status = ApiError(400, f"Bad Request: {error!r}").body, 400
        return web.json_response(body, status=call.status)

    async def _run(self, token: str, method: str, params: Json) -> Any:
        bot = self.bot(token)
        match method:
            case "getme":
                return bot.user
            case "getmycommands":
                return []
            case "getchat":
                return chat_of(int(params["chat_id"]))
            case "getupdates":
                return await self._get_updates(bot, params)
            case "setwebhook" | "deletewebhook":
                if str(params.get("drop_pending_updates")).lower() in ("true", "1"):
                    bot.pending.clear()
                cap = int(params.get("max_connections") or MAX_CONNECTIONS)
                self.set_webhook(params.get("url", ""), params.get("secret_token", ""), token, cap)
            case "getwebhookinfo":
                return {
                    "url": bot.webhook_url,
                    "has_custom_certificate": False,
                    "pending_update_count": len(bot.pending),
                }
            case "sendmessage" | "sendrichmessage":
                return self._show(bot, next(self._message_ids), params)
            case "editmessagetext":
                message_id = int(params["message_id"])
                if message_id not in bot.chats[int(params["chat_id"])]:
                    raise ApiError(400, "Bad Request: message to edit not found")
                return self._show(bot, message_id, params)
            case "deletemessage":
                if not bot.chats[int(params["chat_id"])].pop(int(params["message_id"]), None):
                    raise ApiError(400, "Bad Request: message to delete not found")
            case "sendmessagedraft" | "sendrichmessagedraft":
                bot.drafts[int(params["chat_id"])] = rendered(params)
        return True  # chat actions, commands, reactions and the rest are only recorded

    def _show(self, bot: Bot, message_id: int, params: Json) -> Json:
        chat_id, text = int(params["chat_id"]), rendered(params)
        if not text:
            raise ApiError(400, "Bad Request: message text is empty")
        has_markup = any(params.get(k) for k in ("reply_markup", "entities", "rich_message"))
        plain = not has_markup and text == str(params.get("text")).strip()
        if plain and bot.chats[chat_id].get(message_id) == text:
            raise ApiError(400, "Bad Request: message is not modified")
        bot.chats[chat_id][message_id] = text
        bot.drafts.pop(chat_id, None)
        for number in END_MARKER.findall(text):
            ask = self._asks.get(int(number))
            if ask and ask.chat_id == chat_id and self.bot(ask.token) is bot:
                ask.answered_at = ask.answered_at or time.monotonic()
                ask.done.set()
        return {
            "message_id": message_id,
            "date": int(time.time()),
            "chat": chat_of(chat_id),
            "from": bot.user,
            "text": text,
        }

    async def _get_updates(self, bot: Bot, params: Json) -> list[Json]:
        if bot.webhook_url:
            raise ApiError(409, "Conflict: can't use getUpdates method while webhook is active")
        offset, ids = int(params.get("offset") or 0), sorted(bot.pending)
        for confirmed in ids[:offset] if offset < 0 else [i for i in ids if i < offset]:
            del bot.pending[confirmed]
        bot.poll.set()  # ends the previous long poll, if one is open
        bot.poll = poll = asyncio.Event()
        if not bot.pending:
            seconds = min(float(params.get("timeout") or 0), MAX_POLL_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await poll.wait()
        if bot.poll is not poll or bot.webhook_url:
            raise ApiError(409, "Conflict: terminated by other getUpdates request")
        limit = max(1, min(int(params.get("limit") or MAX_UPDATES), MAX_UPDATES))
        return [bot.pending[i] for i in sorted(bot.pending)[:limit]]

    def _dispatch(self, bot: Bot, update: Json) -> None:
        running = self._deliveries.get(update["update_id"])
        if bot.webhook_url and (running is None or running.done()):
            self._deliveries[update["update_id"]] = asyncio.create_task(self._deliver(bot, update))

    async def _deliver(self, bot: Bot, update: Json) -> None:
        """POST until a 2xx confirms the update; one chat's updates go in order."""
        async with bot.lanes[update.get("message", {}).get("chat", {}).get("id")]:
            for _ in range(WEBHOOK_ATTEMPTS):
                async with bot.slots:
                    if not bot.webhook_url or update["update_id"] not in bot.pending:
                        return
                    if await self._post(bot, update):
                        bot.pending.pop(update["update_id"], None)
                        return
                await asyncio.sleep(WEBHOOK_RETRY_SECONDS)

    async def _post(self, bot: Bot, update: Json) -> bool:
        headers = {"X-Telegram-Bot-Api-Secret-Token": bot.secret_token} if bot.secret_token else {}
        try:
            async with self._http.post(
                bot.webhook_url, json=update, headers=headers, allow_redirects=False
            ) as response:
                await response.read()
                return 200 <= response.status < 300
        except (aiohttp.ClientError, TimeoutError):
            return False
