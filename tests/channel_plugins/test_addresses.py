"""A stored secret goes only where an admin sent it, however the plugin spells its address."""

import asyncio
import json
from dataclasses import replace
from typing import Literal
from urllib.parse import quote

import pytest
from aiohttp import web
from django.core.cache import caches
from pydantic import AnyUrl, BaseModel, Field, create_model

from channel_plugins import configs
from channel_plugins.configs import MASK
from hermit import sdk
from hermit.accounts.actors import Actor
from hermit.api import common
from hermit.errors import Forbidden, Invalid
from hermit.sdk import Account, AwaitingUserInput, Begun, Config, Done, Secret, SetupField
from hermit.sdk.testing import FakeServer, until
from tests.support.browser import operator, press

PASSWORD = "correct-horse"
CODE = "Zm9v+YmFy/c2VjcmV0=="


class Listener:
    """Keeps the first line that each client sends."""

    async def __aenter__(self):
        self.heard = []
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _serve(self, reader, writer):
        self.heard.append((await reader.readline()).decode().strip())
        writer.close()


async def sign_in(config, http):
    server = getattr(config, "server", config)
    reader, writer = await asyncio.open_connection(server.host, server.port)
    writer.write(f"PASS {config.password}\n".encode())
    await reader.read()
    writer.close()
    return Account("bot", "bot")


class AskForAll:
    async def begin(self, input, ctx):
        fields = [
            SetupField(key="port", label="Port", default="6697"),
            SetupField(key="imapHost", label="Host"),
        ]
        return Begun("1", AwaitingUserInput(fields=fields))

    async def submit(self, session_id, input, ctx):
        return Done(dict(input))

    async def poll(self, session_id, ctx):
        raise NotImplementedError


class Plain(Config):
    host: str = "127.0.0.1"
    port: int = 6697
    tls: bool = True
    nick: str = "bot"
    password: Secret


@pytest.fixture
async def listeners():
    async with Listener() as real, Listener() as other:
        yield real, other


@pytest.fixture
def roles(monkeypatch):
    """The tokens `owner` and `viewer` stand for people with those roles."""
    people = {role: Actor(role, grants={"bot": role}) for role in ("owner", "viewer")}
    for_token = common.for_token
    monkeypatch.setattr(common, "for_token", lambda token: people.get(token) or for_token(token))


@pytest.fixture
def connect(hermit, chat, register, roles):
    async def add(model, **address):
        register(replace(chat.manifest, config_model=model, verify=sign_in, setup=AskForAll()))
        await hermit.add_agent()
        return await hermit.add_channel("chat", {**address, "password": PASSWORD})

    return add


@pytest.mark.parametrize("typed", [False, True], ids=["plain", "endpoint"])
async def test_a_stored_password_is_not_sent_to_a_new_server(hermit, connect, listeners, typed):
    real, other = listeners
    if typed:

        class Irc(sdk.Endpoint):
            ports = {"ircs": 6697, "irc": 6667}

        model = create_model("Typed", __base__=Config, server=(Irc, ...), password=(Secret, ...))
        here, there = ({"server": f"irc://127.0.0.1:{each.port}"} for each in listeners)
    else:
        model, here, there = Plain, {"port": real.port}, {"port": other.port}
    path = hermit.path(await connect(model, **here))
    assert real.heard == [f"PASS {PASSWORD}"]

    by_owner = await hermit.call("PATCH", path, {"config": there}, token="owner")
    by_admin = await hermit.call("PATCH", path, {"config": {**there, "password": MASK}})
    entry = {"channelType": "chat", "label": "Chat", "config": there}
    document = {"agents": [{"agentId": "bot", "backend": "scripted", "channels": [entry]}]}
    imported = await hermit.call("POST", "/api/import", {"file": json.dumps(document)})
    assert other.heard == []
    assert (by_owner.status, by_admin.status, imported.status) == (403, 400, 400)
    assert by_admin.body["error"]["field"] == "password"
    assert "Enter this again" in imported.body["error"]["message"]

    await hermit.ok("PATCH", path, {"config": {**here, "password": "renewed"}}, token="owner")
    await hermit.ok("PATCH", path, {"config": {**there, "password": "another"}})
    assert (real.heard[-1], other.heard) == ("PASS renewed", ["PASS another"])


async def test_an_owner_edits_everything_but_the_server_in_the_panel(
    hermit, connect, listeners, browse
):
    real, _ = listeners
    channel = await connect(Plain, port=real.port)
    page = await browse(hermit.url, operator("olga", bot="owner"))
    await page.goto(f"/agents/bot/channels/{channel['id']}/edit")
    assert not await page.get_by_label("Host").is_editable()
    assert not await page.get_by_label("Port").is_editable()
    await page.get_by_label("Nick").fill("helper")
    await press(page, "Save")
    await until(lambda: len(real.heard) == 2)
    await page.wait_for_url("**/ready**")
    config = (await hermit.ok("GET", hermit.path(channel)))["config"]
    assert (config["nick"], config["tls"], config["port"]) == ("helper", True, real.port)


@pytest.mark.parametrize("given", [{"port": 1}, {"imapHost": "elsewhere"}, {"tls": False}])
async def test_a_setup_step_takes_a_server_from_admins_only(hermit, connect, listeners, given):
    caches["setup"].clear()
    await connect(Plain, port=listeners[0].port)
    setup = "/api/agents/bot/channels/chat/setup"
    assert (await hermit.call("POST", f"{setup}/begin", given, token="owner")).status == 403
    step = f"{setup}/{(await hermit.ok('POST', f'{setup}/begin', token='owner'))['sessionId']}"
    assert (await hermit.call("POST", step, given, token="owner")).status == 403
    await hermit.ok("POST", step, {"port": 6697}, token="owner")
    await hermit.ok("POST", f"{setup}/begin", given)


class Mailbox(BaseModel):
    host: str = "mail.example"
    folder: str = "INBOX"


def with_password(key, kind, default):
    fields = {key: (kind, default), "password": (Secret, ...)}
    return create_model("Settings", __base__=Config, **fields)


@pytest.mark.parametrize(
    ("key", "kind", "old", "new"),
    [
        *[
            (key, str, "a.example", "b.example")
            for key in (
                "host", "hostname", "imap_host", "smtpServer", "server", "homeserver", "address",
                "domain", "broker", "endpoint", "server_name",
            )
        ],
        *[(key, bool, True, False) for key in ("tls", "use_ssl", "starttls", "verify_cert")],
        ("smtp_port", int, 465, 25),
        ("security", Literal["ssl", "none"], "ssl", "none"),
        ("servers", list[str], ["a.example"], ["b.example", "a.example"]),
        ("upstream", str, "amqps://a.example", "amqps://b.example"),
        ("where", AnyUrl, "ircs://a.example", "ircs://b.example"),
        ("imap", Mailbox, {"host": "a.example"}, {"host": "b.example"}),
        ("boxes", list[Mailbox], [{"host": "a.example"}], [{"host": "b.example"}]),
        ("options", dict, {"port": 1}, {"port": 2}),
    ],
)  # fmt: skip
@pytest.mark.parametrize("declared", [True, False], ids=["model", "no model"])
def test_plain_fields_that_lead_somewhere_are_guarded(key, kind, old, new, declared):
    model = with_password(key, kind, Field(examples=[old])) if declared else None
    stored = configs.revise(model, {}, {key: old, "password": PASSWORD}, admin=True)
    with pytest.raises(Forbidden):
        configs.revise(model, stored, {key: new, "password": "x"}, admin=False)
    with pytest.raises(Invalid, match="password: Enter this again"):
        configs.revise(model, stored, {key: new}, admin=True)
    assert configs.revise(model, stored, {key: old}, admin=False) == stored


@pytest.mark.parametrize(
    ("key", "kind", "old", "new"),
    [
        *[
            (key, str, "a", "b")
            for key in ("server_id", "email_address", "avatar_url", "report", "support", "nick")
        ],
        ("server_password", Secret, "a", "b"),
        ("domain", Literal["eu", "us"], "eu", "us"),
        ("host", str, Field("a", json_schema_extra={"x-address": False}), "b"),
        ("imap", Mailbox, Field(default_factory=Mailbox), {"host": "mail.example", "folder": "b"}),
    ],
)
def test_other_fields_stay_with_the_owner(key, kind, old, new):
    model = with_password(key, kind, old)
    stored = configs.revise(model, {}, {"password": PASSWORD}, admin=False)
    assert configs.revise(model, stored, {key: new}, admin=False)[key] == new


async def test_a_slots_notes_are_not_addresses(hermit, roles):
    await hermit.add_agent()
    body = {"namespace": "app", "config": {"host": "a", "team": "b"}}
    slot = await hermit.ok("POST", "/api/agents/bot/channels", body, token="owner")
    await hermit.ok("PATCH", hermit.path(slot), {"config": {"host": "c"}}, token="owner")


class Function(FakeServer):
    """Like a host that prints the address it could not serve."""

    def __init__(self):
        self.codes = []

    async def handle(self, request):
        self.codes.append(request.query["code"])
        return web.Response(status=404, text=f"No {request.raw_path} ({request.query['code']})")


async def test_a_secret_in_a_query_is_used_and_never_shown(hermit, chat, roles, browse):
    async with Function() as function:
        url = f"{function.url}/run?api-version=2024-10-21&code={quote(CODE)}"
        shown = f"{function.url}/run?api-version=2024-10-21&code={MASK}"
        await hermit.add_agent(backend="http", config={"url": url})
        await hermit.add_channel("chat")
        config = (await hermit.ok("GET", "/api/agents/bot", token="viewer"))["config"]
        assert config["url"] == shown
        await hermit.ok("PATCH", "/api/agents/bot", {"config": config}, token="owner")
        moved = {"config": {"url": shown.replace("/run", "/other")}}
        assert (await hermit.call("PATCH", "/api/agents/bot", moved)).status == 400

        await chat.say("hello")
        [turn] = await hermit.finished()
        assert function.codes == [CODE]
        assert turn["reason"].endswith("No /run?api-version=2024-10-21&code=[secret] ([secret])")

    page = await browse(hermit.url, operator("olga", bot="owner"))
    for path in ("/agents/bot", "/agents/bot/edit"):
        await page.goto(path)
        assert MASK in (html := await page.content()) and "c2VjcmV0" not in html
