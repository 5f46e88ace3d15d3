"""Teams as a bot meets it: Entra's sign-in, the signing keys, the connector, and OneDrive."""

import itertools
import json
import re
import time
from base64 import b64decode
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from html import escape
from uuid import UUID

import aiohttp
import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa

from hermit.sdk.testing import FakeServer
from tests.fakes.limits import Limits, Window

APP = "6f1c2a9e-3b7d-4e58-9a10-5c4d3e2f1a0b"
TENANT = "b2d4f6a8-1c3e-4a5b-8d7f-9e0a1b2c3d4e"
BOT = {"id": f"28:{APP}", "name": "Hermit"}
ISSUER = "https://api.botframework.com"
CARD = "application/vnd.microsoft.card.adaptive"
CONSENT = "application/vnd.microsoft.teams.card.file.consent"
FILE_INFO = "application/vnd.microsoft.teams.card.file.info"
MAX_BYTES = 40_000
"""The lowest that a source gives, as UTF-16 and without pictures."""
IN_A_CONVERSATION = (Window(7, 1), Window(8, 2), Window(60, 30), Window(1800, 3600))
IN_A_TENANT, IN_A_STREAM = Window(50, 1), Window(1, 1)


@dataclass(frozen=True)
class Person:
    name: str
    number: int

    @property
    def id(self):
        return str(UUID(int=self.number))

    @property
    def account(self):
        return {"id": f"29:1{self.number:x>86}", "name": self.name, "aadObjectId": self.id}

    @property
    def chat(self):
        return f"a:1{self.number:_>128}"


ANN, BOB = Person("Ann", 0xA), Person("Bob", 0xB)
GROUP = "19:8d1f0c6e52b34a7c9e21d4b6a3f5c790@thread.v2"
CHANNEL = "19:Qm9uZS1vZi1vdXItY2hhbm5lbHM1@thread.tacv2"
TEAM = "19:VGhlLXRlYW0tYW5kLWl0cy1HZW5lcmFs1@thread.tacv2"
"""Also the id of its first channel."""


@cache
def private_key(name):
    return rsa.generate_private_key(65537, 2048)


class Refusal(Exception):
    def __init__(self, status, code, message, wait=None):
        body = {"error": {"code": code, "message": message}}
        headers = {"Retry-After": f"{wait:f}".removesuffix(".000000")} if wait else {}
        self.response = web.json_response(body, status=status, headers=headers)


def need(condition, message):
    if not condition:
        raise Refusal(400, "BadArgument", message)


def no_stream(why):
    return Refusal(403, "ContentStreamNotAllowed", why)


@dataclass
class Posted:
    id: str
    conversation: str
    activity: dict
    stream: str = ""
    """`open`, and then `ended`, `stopped` or `late`."""
    sequence: int = 0
    texts: list = field(default_factory=list)
    """All that it has shown."""

    def attached(self, kind):
        return next((it for it in self.attachments if it["contentType"] == kind), None)

    @property
    def attachments(self):
        return self.activity.get("attachments") or []

    @property
    def text(self):
        if card := self.attached(CARD):
            runs = (block.get("inlines", [block]) for block in card["content"]["body"])
            return "\n".join("".join(run["text"] for run in line) for line in runs)
        return self.activity.get("text")

    @property
    def buttons(self):
        actions = card["content"].get("actions", ()) if (card := self.attached(CARD)) else ()
        return {action["title"]: action["verb"] for action in actions}


class FakeTeams(FakeServer):
    def __init__(self):
        self.secret, self.endpoint, self.locale = "Zq8Q~a.client-secret_value", "", "en-GB"
        self.keys = {"first": ["msteams", "skype"], "other": ["webchat"]}
        """The channels that each signing key is endorsed for."""
        self.posted, self.uploads, self.stored = [], [], {}
        self.calls, self.received, self.delivered, self.replies = [], [], [], []
        """Paths asked for; the bot's activities; ours; and the bot's answers to those."""
        self.tokens, self.failures, self.limits = set(), [], Limits()
        self.streams, self.keys_down, self.secret_expired = True, False, False
        self.installed = {ANN.chat, BOB.chat, GROUP, CHANNEL, TEAM}
        self.members = {it.account["id"]: it for it in (ANN, BOB)}
        self._ids, self._signed = itertools.count(1_798_000_000_000), {}

    async def __aenter__(self):
        self._client = aiohttp.ClientSession()
        return await super().__aenter__()

    async def __aexit__(self, *exc):
        await self._client.close()
        await super().__aexit__(*exc)

    def config(self, **more):
        return {
            "app_id": APP,
            "tenant_id": TENANT,
            "client_secret": self.secret,
            "api_base": f"{self.url}/teams",
            "login_base": f"{self.url}/login",
            "keys_url": f"{self.url}/v1/.well-known/keys",
        } | more

    @property
    def service(self):
        return f"{self.url}/emea/{TENANT}/"

    def shown(self):
        return [it.text for it in self.posted if it.text]

    def fail(self, status, code, message="It failed.", wait=None):
        """The next call to the connector that is not a GET."""
        self.failures.append(Refusal(status, code, message, wait))

    # What Teams sends.

    def token(self, key="first", signer=None, **changes):
        now = int(time.time())
        claims = {"serviceurl": self.service, "nbf": now, "exp": now + 3600, "iss": ISSUER}
        claims = {k: v for k, v in (claims | {"aud": APP} | changes).items() if v is not None}
        signing = jwt.Key.load(private_key(signer or key), "RS256")
        return jwt.encode(claims, signing, headers={"kid": key, "x5t": key})

    def sign(self):
        self._signed = self._signed or {"Authorization": f"Bearer {self.token()}"}
        return self._signed

    def activity(self, kind, by=ANN, where=None, **fields):
        where = where or by.chat
        self.installed.add(by.chat)
        self.members[by.account["id"]] = by
        conversation = {"conversationType": "personal", "tenantId": TENANT, "id": where}
        data = {"tenant": {"id": TENANT}} | fields.pop("channelData", {})
        if where.startswith((CHANNEL, TEAM)):
            conversation |= {"conversationType": "channel", "isGroup": True}
            data |= {"channel": {"id": where.partition(";")[0]}, "team": {"id": TEAM}}
        elif where.startswith("19:"):
            conversation |= {"conversationType": "groupChat", "isGroup": True}
        return {
            "type": kind,
            "id": str(next(self._ids)) if kind.startswith("message") else f"f:{next(self._ids)}",
            "timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}7Z",
            "channelId": "msteams",
            "serviceUrl": self.service,
            "from": by.account,
            "conversation": conversation,
            "recipient": BOT,
            "entities": [{"type": "clientInfo", "locale": self.locale, "platform": "Web"}],
            "channelData": data,
            "locale": self.locale,
        } | fields

    def message(self, text, by=ANN, where=None, mention=False, html=None, files=(), quote=None):
        """In a channel, `where` without a thread begins one."""
        made = self.activity("message", by, where, textFormat="plain")
        if where in (CHANNEL, TEAM):
            made["conversation"]["id"] += f";messageid={made['id']}"
        html = escape(text).replace("\n", "<br>") if html is None else html
        if mention:
            tag = f"<at>{BOT['name']}</at>"
            made["entities"].insert(0, {"type": "mention", "text": tag, "mentioned": BOT})
            span = '<span itemtype="http://schema.skype.com/Mention" itemscope="" itemid="0">'
            text, html = f"{tag} {text}", f"{span}{BOT['name']}</span>&nbsp;{html}"
        html = f"<p>{html}</p>"
        if quote:
            who = quote["from"]
            mri = f"8:orgid:{who['aadObjectId']}" if "aadObjectId" in who else who["id"]
            html = (
                f'<blockquote itemscope="" itemtype="http://schema.skype.com/Reply" '
                f'itemid="{quote["id"]}">\r\n<strong itemprop="mri" itemid="{mri}">{who["name"]}'
                f'</strong><span itemprop="time" itemid="{quote["id"]}"></span>\r\n'
                f'<p itemprop="preview">{escape(quote["text"])}</p>\r\n</blockquote>\r\n{html}'
            )
        attachments = [*files, {"contentType": "text/html", "content": html}]
        return made | {"text": text, "attachments": attachments}

    def picture(self, data):
        self.stored[id := f"0-weu-d1-{next(self._ids)}"] = data
        url = f"{self.service}v3/attachments/{id}/views/original"
        return {"contentType": "image/*", "contentUrl": url}

    def file(self, name, data):
        self.stored[id := str(UUID(int=next(self._ids)))] = data
        link = f"{self.url}/onedrive/download?UniqueId={id}&tempauth=v1"
        return {
            "contentType": "application/vnd.microsoft.teams.file.download.info",
            "contentUrl": f"{self.url}/onedrive/Documents/{name}",
            "name": name,
            "content": {"downloadUrl": link, "uniqueId": id, "fileType": name.rpartition(".")[2]},
        }

    def edited(self, message, text):
        event = {"eventType": "editMessage"}
        where = message["conversation"]["id"]
        return self.activity(
            "messageUpdate", where=where, id=message["id"], text=text, channelData=event
        )

    def deleted(self, message):
        event, where = {"eventType": "softDeleteMessage"}, message["conversation"]["id"]
        return self.activity("messageDelete", where=where, id=message["id"], channelData=event)

    def invoke(self, name, value, on, by=ANN):
        return self.activity("invoke", by, on.conversation, name=name, value=value, replyToId=on.id)

    def press(self, verb, on, by=ANN):
        action = {"type": "Action.Execute", "verb": verb, "data": {}}
        return self.invoke("adaptiveCard/action", {"action": action, "trigger": "manual"}, on, by)

    def feedback(self, reaction, on):
        given = {"reaction": reaction, "feedback": '{"feedbackText":""}'}
        value = {"actionName": "feedback", "actionValue": given}
        return self.invoke("message/submitAction", value, on)

    def reaction(self, name, on, removed=False):
        change = {"reactionsRemoved" if removed else "reactionsAdded": [{"type": name}]}
        return self.activity("messageReaction", where=on.conversation, replyToId=on.id, **change)

    def consent(self, on, accept=True):
        card, action = on.attached(CONSENT), "accept" if accept else "decline"
        value = {"type": "fileUpload", "action": action}
        value["context"] = card["content"][f"{action}Context"]
        if accept:
            value["uploadInfo"] = {
                "name": card["name"],
                "contentUrl": f"{self.url}/onedrive/Documents/{card['name']}",
                "uploadUrl": f"{self.url}/onedrive/upload?tempauth=v1",
                "uniqueId": str(UUID(int=next(self._ids))),
                "fileType": card["name"].rpartition(".")[2],
            }
        return self.invoke("fileConsent/invoke", value, on)

    async def deliver(self, activity):
        self.delivered.append(activity)
        async with self._client.post(self.endpoint, json=activity, headers=self.sign()) as response:
            body = await response.read()
        assert response.status == 200, (response.status, body)
        self.replies.append((activity.get("name"), json.loads(body) if body else None))
        return activity

    async def say(self, text, *arguments, **options):
        return await self.deliver(self.message(text, *arguments, **options))

    # What the bot asks for.

    async def handle(self, request):
        self.calls.append(path := request.path)
        if path == "/v1/.well-known/keys":
            return web.Response(status=503) if self.keys_down else self._keys()
        if found := re.fullmatch(r"/login/([^/]+)/oauth2/v2\.0/token", path):
            return self._sign_in(found[1], await request.post())
        if path.startswith("/onedrive/"):
            return await self._onedrive(request)
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            denied = {"message": "Authorization has been denied for this request."}
            return web.json_response(denied, status=401)
        try:
            return await self._connector(request)
        except Refusal as refusal:
            return refusal.response

    def _keys(self):
        keys = [
            jwt.algorithms.RSAAlgorithm.to_jwk(private_key(id).public_key(), as_dict=True)
            | {"use": "sig", "kid": id, "x5t": id, "endorsements": channels}
            for id, channels in self.keys.items()
        ]
        return web.json_response({"keys": keys})

    def _sign_in(self, tenant, form):
        for is_right, status, error, code in (
            (tenant == TENANT, 400, "invalid_request", 90002),
            (form.get("grant_type") == "client_credentials", 400, "unsupported_grant_type", 70003),
            (form.get("client_id") == APP, 400, "unauthorized_client", 700016),
            (form.get("client_secret") == self.secret, 401, "invalid_client", 7000215),
            (not self.secret_expired, 401, "invalid_client", 7000222),
            (form.get("scope") == f"{ISSUER}/.default", 400, "invalid_scope", 70011),
        ):
            if not is_right:
                body = {"error": error, "error_description": f"AADSTS{code}: Refused."}
                return web.json_response(body | {"error_codes": [code]}, status=status)
        claims = {"aud": ISSUER, "appid": APP, "exp": int(time.time()) + 3599}
        signing = jwt.Key.load("entra" * 8, "HS256")
        self.tokens.add(token := jwt.encode(claims | {"uti": next(self._ids)}, signing))
        return web.json_response(
            {"token_type": "Bearer", "expires_in": 3599, "access_token": token}
        )

    async def _onedrive(self, request):
        if "Authorization" in request.headers or "tempauth" not in request.query:
            return web.Response(status=401)
        if request.method == "GET":
            return web.Response(body=self.stored[request.query["UniqueId"]])
        size = len(data := await request.read())
        if (request.method, request.content_length) != ("PUT", size):
            return web.Response(status=411)
        if request.headers.get("Content-Range") != f"bytes 0-{size - 1}/{size}":
            return web.Response(status=416)
        self.uploads.append(data)
        return web.json_response({"size": size}, status=201)

    async def _connector(self, request):
        if self.failures and request.method != "GET":
            raise self.failures.pop(0)
        found = re.fullmatch(rf"/(?:teams|emea/{TENANT})/v3/(.+)", request.path)
        body = await request.json() if request.method in ("POST", "PUT") else None
        match request.method, *(found[1].split("/") if found else ()):
            case "GET", "attachments", id, "views", "original":
                return web.Response(body=self.stored[id])
            case "GET", "conversations", chat, "members", id if chat in self.installed:
                return self._member(id)
            case "GET", "teams", id if id == TEAM:
                return web.json_response({"id": TEAM, "name": "Sales", "aadGroupId": TENANT})
            case "GET", "teams", id, "conversations" if id == TEAM:
                channels = [{"id": TEAM, "name": None}, {"id": CHANNEL, "name": "Leads"}]
                return web.json_response({"conversations": channels})
            case "POST", "conversations":
                return self._open_chat(body)
            case "POST", "conversations", conversation, "activities":
                self._admit(conversation, body)
                return self._create(conversation, body)
            case "PUT" | "DELETE", "conversations", conversation, "activities", id:
                self._admit(conversation, body)
                return self._change(self._find(conversation, id), body)
        raise Refusal(404, "NotFound", "There is no such route.")

    def _member(self, id):
        if (person := self.members.get(id)) is None:
            raise Refusal(404, "MemberNotFoundInConversation", "There is no such member.")
        email = f"{person.name.lower()}@example.org"
        about = {"email": email, "userPrincipalName": email, "tenantId": TENANT, "userRole": "user"}
        return web.json_response(person.account | about)

    def _open_chat(self, body):
        tenant = body.get("tenantId") or body.get("channelData", {}).get("tenant", {}).get("id")
        need(tenant == TENANT and len(body.get("members", ())) == 1, "Give a tenant and a member.")
        for person in (ANN, BOB):
            if body["members"][0]["id"] in (person.id, person.account["id"]):
                return web.json_response({"id": person.chat}, status=201)
        why = "Bot is not installed in user's personal scope"
        raise Refusal(403, "ForbiddenOperationException", why)

    def _admit(self, conversation, activity):
        if (chat := conversation.partition(";messageid=")[0]) not in self.installed:
            why = "The bot is not part of the conversation roster."
            raise Refusal(403, "BotNotInConversationRoster", why)
        self._spend((IN_A_TENANT, ""), *((limit, chat) for limit in IN_A_CONVERSATION))
        if activity is not None:
            self.received.append(activity)
            need(activity.get("from", {}).get("id", "").endswith(APP), "It is not from this bot.")
            need(activity.get("conversation", {}).get("id") == conversation, "Wrong conversation")
            _check(activity, personal=chat.startswith("a:"))

    def _spend(self, *limits):
        if wait := self.limits.spend(*limits)[0]:
            raise Refusal(429, "Throttled", "API calls quota exceeded", wait)

    def _find(self, conversation, id):
        for posted in reversed(self.posted):
            if (posted.conversation, posted.id) == (conversation, id):
                return posted
        raise Refusal(404, "ActivityNotFoundInConversation", "Message does not exist.")

    def _create(self, conversation, activity):
        for entity in activity.get("entities") or ():
            if entity["type"] == "streaminfo":
                return self._stream(conversation, activity, entity)
        if activity["type"] == "typing":
            return web.json_response({}, status=202)
        posted = self._post(conversation, activity)
        if _is_split(activity):
            return web.json_response({"id": ""}, status=202)
        return web.json_response({"id": posted.id}, status=201)

    def _post(self, conversation, activity, **fields):
        self.posted.append(posted := Posted(str(next(self._ids)), conversation, activity, **fields))
        posted.texts.append(posted.text)
        return posted

    def _change(self, posted, activity):
        if activity is None:
            self.posted.remove(posted)
            return web.Response()
        need(activity["type"] == "message", "Only a message can take a message's place.")
        need(not _is_split(activity), "Activity resulted into multiple skype activities")
        need(posted.stream not in ("open", "stopped"), "A streamed message cannot be changed.")
        posted.activity = activity
        posted.texts.append(posted.text)
        return web.json_response({"id": posted.id})

    def _stream(self, conversation, activity, info):
        is_final = info.get("streamType") == "final"
        need(activity["type"] == ("message" if is_final else "typing"), "The type is wrong.")
        need(is_final != ("streamSequence" in info), "All but the last need a sequence number.")
        need(activity.get("text"), "Start streaming activities should include text")
        if not info.get("streamId"):
            need(info.get("streamSequence") == 1, "A stream starts at 1.")
            busy = any(
                it.stream == "open" and it.conversation == conversation for it in self.posted
            )
            if busy or not (self.streams and conversation.startswith("a:")):
                raise no_stream("Content stream is not allowed")
            posted = self._post(conversation, activity, stream="open", sequence=1)
            self._spend((IN_A_STREAM, posted.id))
            return web.json_response({"id": posted.id}, status=201)
        posted = self._find(conversation, info["streamId"])
        if posted.stream == "stopped":
            raise no_stream("Content stream was canceled by user.")
        if posted.stream == "late":
            raise no_stream("Content stream finished due to exceeded streaming time.")
        if posted.stream != "open":
            raise no_stream(
                "Content stream is not allowed on an already completed streamed message"
            )
        if not activity["text"].startswith(posted.text):
            raise no_stream(
                "Request streamed content should contain the previously streamed content"
            )
        self._spend((IN_A_STREAM, posted.id))
        if not is_final and info["streamSequence"] <= posted.sequence:
            return Refusal(202, "ContentStreamSequenceOrderPreConditionFailed", "Dropped.").response
        posted.activity, posted.sequence = activity, info.get("streamSequence")
        posted.stream = "ended" if is_final else "open"
        posted.texts.append(posted.text)
        return web.json_response({}, status=202)


def _is_split(activity):
    cards = [it for it in activity.get("attachments") or () if ".card." in it["contentType"]]
    return len(cards) + bool(activity.get("text")) > 1


def _check(activity, personal):
    need(activity.get("type") in ("message", "typing"), "Unknown activity type")
    formats = ("markdown", "extendedmarkdown", "plain", "xml")
    need(activity.get("textFormat", "markdown") in formats, "Unknown text format")
    attachments = activity.get("attachments") or ()
    need(activity["type"] == "typing" or activity.get("text") or attachments, "It is empty.")
    counted = re.sub(r";base64,[^\"]*", "", json.dumps(activity, ensure_ascii=False))
    if len(counted.encode("utf-16-le")) > MAX_BYTES:
        raise Refusal(413, "MessageSizeTooBig", "Message size too large.")
    for attachment in attachments:
        kind, content = attachment["contentType"], attachment.get("content")
        if kind == CARD:
            need(content["type"] == "AdaptiveCard" and content["version"] <= "1.5", "Bad card")
            need(len(content.get("actions", ())) <= 6, "Only six actions are shown.")
        elif kind == CONSENT:
            need(personal and attachment.get("name") and content["sizeInBytes"], "Bad file card")
        elif kind == FILE_INFO:
            need(personal and attachment["contentUrl"] and content["uniqueId"], "Bad file card")
        else:
            need(kind in ("image/png", "image/jpeg", "image/gif"), "Unknown attachment type")
            need(len(picture_in(attachment)) <= 1 << 20, "The picture is too large.")


def picture_in(attachment):
    head, _, data = attachment["contentUrl"].partition(",")
    need(head == f"data:{attachment['contentType']};base64", "Bad picture")
    return b64decode(data, validate=True)
