"""Signing in: first the homeserver, then a password or a token."""

import json
from contextlib import aclosing, suppress

from hermit.sdk import (
    Account,
    ApiError,
    AwaitingUserInput,
    ChannelError,
    Done,
    Http,
    Refused,
    SetupContext,
    SetupField,
    SetupState,
    SetupSteps,
    unpasted,
)
from hermit.sdk.config import parse

from .api import TOKEN_IN_USE, Api, Json
from .config import Settings

_MOST_DISCOVERY_BYTES = 64 * 1024
_WHERE = AwaitingUserInput(
    instructions="Create a Matrix account for the bot, and say where it lives.",
    fields=[
        SetupField(
            key="base_url",
            label="Homeserver",
            default="matrix.org",
            help="What follows the colon in the bot's Matrix ID, or the server's address.",
        )
    ],
)
_PASSWORD = [
    SetupField(key="user", label="User name", placeholder="@bot:example.org", required=False),
    SetupField(
        key="password",
        label="Password",
        type="password",
        required=False,
        help="It is used once, and not kept.",
    ),
]
_RECOVERY = SetupField.of(Settings, "recovery_key", required=False)


class SignIn(SetupSteps):
    async def on_begin(self, input: Json, session: Json, ctx: SetupContext) -> SetupState:
        return await self.on_submit(input, session, ctx) if input.get("base_url") else _WHERE

    async def on_poll(self, session: Json, ctx: SetupContext) -> SetupState:
        return _who(session["server"]) if session else _WHERE

    async def on_submit(self, input: Json, session: Json, ctx: SetupContext) -> SetupState:
        if typed := unpasted(input.get("base_url") or ""):
            session["server"] = await _find(typed, ctx.http)
        if not (server := session.get("server")):
            raise Refused("Name the homeserver.", field="base_url")
        if typed and not (input.get("password") or input.get("access_token")):
            return _who(server)
        return Done(await _sign_in(server["url"], input, ctx.http))


def _who(server: Json) -> AwaitingUserInput:
    passwords = server["passwords"]
    help = "Instead of a password. It must be of a session that no other client uses."
    token = SetupField.of(
        Settings, "access_token", required=not passwords, advanced=passwords, help=help
    )
    return AwaitingUserInput(
        instructions=f"Sign in to `{server['url']}` as the bot.",
        fields=[*(_PASSWORD if passwords else []), token, _RECOVERY],
    )


async def _find(typed: str, http: Http) -> Json:
    if typed.startswith("@"):
        typed = typed.partition(":")[2]
    url = (typed if "://" in typed else f"https://{typed}").rstrip("/")
    with suppress(ChannelError, ValueError, LookupError, TypeError):  # It need not be published.
        url = await _published(url, http)
    try:
        flows = (await Api(url, http).get("login"))["flows"]
    except ApiError as refusal:
        if refusal.code != "M_UNRECOGNIZED":
            raise Refused(f"No Matrix homeserver answers at {url}.", field="base_url") from None
        flows = []  # It signs in by OAuth alone.
    except (ChannelError, ValueError, LookupError, TypeError) as error:
        raise Refused(f"Could not use {url}: {error}", field="base_url") from None
    return {"url": url, "passwords": any(flow["type"] == "m.login.password" for flow in flows)}


async def _published(url: str, http: Http) -> str:
    body = b""
    async with aclosing(http.download(f"{url}/.well-known/matrix/client")) as chunks:
        async for chunk in chunks:
            if len(body := body + chunk) > _MOST_DISCOVERY_BYTES:
                break
    return str(json.loads(body)["m.homeserver"]["base_url"]).rstrip("/")


async def _sign_in(url: str, input: Json, http: Http) -> Json:
    pasted = unpasted(input.get("access_token") or "")
    token = pasted or await _log_in(Api(url, http), input)
    values = {"base_url": url, "access_token": token}
    if key := unpasted(input.get("recovery_key") or ""):
        values["recovery_key"] = key
    config = parse(Settings, values)
    api = Api(url, http, config.access_token)
    try:
        api.user = (await verify(config, http)).id
        if pasted and await api.device() in (await api.own_keys())["device_keys"]:
            raise Refused(TOKEN_IN_USE, field="access_token")
    except ChannelError:
        if not pasted:
            await api.post("logout", json={})
        raise
    return values | {"access_token": config.access_token}


async def _log_in(api: Api, input: Json) -> str:
    user = unpasted(input.get("user") or "")
    if not user:
        raise Refused("Give the bot's user name.", field="user")
    if not input.get("password"):
        raise Refused("Give the password, or an access token.", field="password")
    login = {
        "type": "m.login.password",
        "identifier": {
            "type": "m.id.user",
            "user": f"@{user.lstrip('@')}" if ":" in user else user.lstrip("@"),
        },
        "password": input["password"],
        "initial_device_display_name": "Hermit",
    }
    try:
        token: str = (await api.post("login", json=login))["access_token"]
    except ApiError as refusal:
        raise Refused(str(refusal), field="password") from None
    return token


async def verify(config: Settings, http: Http) -> Account:
    api = Api(config.base_url, http, config.access_token)
    api.user = (await api.get("account", "whoami"))["user_id"]
    if config.recovery_key:
        from .crypto.identity import recover

        await recover(api, config.recovery_key)
    return Account(api.user, api.user, f"https://matrix.to/#/{api.user}")
