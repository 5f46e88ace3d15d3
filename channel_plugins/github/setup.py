"""Guided setup: have GitHub make an App from a manifest, or take a token."""

import re
from urllib.parse import quote

import orjson

from channel_plugins.github.api import ACCEPT, Api, Json, checked
from channel_plugins.github.checks import PERMISSIONS, verify
from channel_plugins.github.config import API_BASE, GitHubConfig, site_of
from channel_plugins.github.connection import UNCLAIMED
from channel_plugins.github.inbound import EVENTS
from hermit.sdk import (
    AwaitingExternal,
    AwaitingUserInput,
    ChannelError,
    Done,
    Refused,
    SetupContext,
    SetupField,
    SetupState,
    SetupSteps,
    entered,
)
from hermit.sdk.config import filled_in, parse

TOKEN_STEPS = """\
1. Sign in to an account that only the bot uses, and \
[make a token](https://github.com/settings/tokens/new?scopes=repo&description=Hermit). \
Its own comments are never answered.
2. Enter the token here, with a webhook secret of your choice. Keep that secret at hand.
3. The last page gives a webhook URL, to add to the repository or organisation."""

LONGEST_NAME = 34
_CHOICE = (
    SetupField(
        key="way",
        label="The bot is",
        type="select",
        options={"app": "A new GitHub App (recommended)", "token": "An account, with its token"},
        default="app",
    ),
    SetupField(
        key="organization",
        label="Organisation",
        required=False,
        help="For an App: the organisation that owns the repositories. Empty if they are your own.",
    ),
)
_ORGANIZATION = re.compile(r"(?:https?://[^/]+/(?:orgs/)?|@)?([A-Za-z0-9_-]+)/?")


class GitHubSetup(SetupSteps):
    async def on_submit(self, input: Json, session: Json, ctx: SetupContext) -> SetupState:
        answers = filled_in(input)
        values = session.get("values", {}) | entered(GitHubConfig, input)
        pasted = bool(answers.keys() & {"token", "app_id", "private_key", "webhook_secret"})
        way = "token" if pasted or not ctx.public_url else answers.get("way", session.get("way"))
        session.update(values=values, way=way, errors={}, create=None, install_url=None)
        try:
            if pasted:
                config = parse(GitHubConfig, values)
                await verify(config, ctx.http)
                return Done(config.model_dump(exclude_unset=True))
            if way == "app":
                session["create"] = await _creation(values, answers.get("organization"), ctx)
        except ChannelError as error:
            session["errors"] = {error.field or "": str(error)}
        return await self.on_poll(session, ctx)

    async def on_poll(self, session: Json, ctx: SetupContext) -> SetupState:
        if session["install_url"]:
            return await _installation(session, ctx)
        if create := session["create"]:
            return AwaitingExternal(
                instructions="Create the App on GitHub. Its name is what people will mention.",
                redirect_url=create["url"],
                redirect_form={"manifest": create["manifest"]},
            )
        form = AwaitingUserInput(fields=_CHOICE)
        if session["way"] == "token":
            fields = [SetupField.of(GitHubConfig, key) for key in ("token", "webhook_secret")]
            form = AwaitingUserInput(fields=fields, instructions=TOKEN_STEPS)
        return form.with_errors(session["errors"])

    async def on_callback(self, query: Json, session: Json, ctx: SetupContext) -> SetupState:
        if not re.fullmatch(r"[\w-]+", code := query.get("code", "")):
            raise Refused("GitHub did not create the App. Start again.")
        url = f"{_api_base(session['values'])}/app-manifests/{quote(code)}/conversions"
        app = checked(await ctx.http.request("POST", url, headers={"Accept": ACCEPT})).json()
        addresses = {k: v for k, v in session["values"].items() if k in ("api_base", "proxy")}
        made = {
            "app_id": app["id"],
            "private_key": app["pem"],
            "webhook_secret": app["webhook_secret"],
        }
        session.update(values=addresses | made, install_url=f"{app['html_url']}/installations/new")
        return _install_it(session["install_url"])


def _api_base(values: Json) -> str:
    return str(values.get("api_base", API_BASE)).rstrip("/")


async def _creation(values: Json, organization: str | None, ctx: SetupContext) -> dict[str, str]:
    owner = ""
    if organization:
        if not (named := _ORGANIZATION.fullmatch(organization)):
            raise Refused("Give its name as in github.com/NAME.", field="organization")
        owner = f"/organizations/{named[1]}"
    redirect = await ctx.oauth_redirect()
    manifest = {
        "name": f"hermit-{ctx.agent_id}"[:LONGEST_NAME],
        "url": ctx.public_url,
        "hook_attributes": {"url": f"{ctx.public_url}{UNCLAIMED}"},
        "redirect_url": redirect.redirect_uri,
        "public": False,
        "default_permissions": PERMISSIONS,
        "default_events": list(EVENTS),
    }
    url = f"{site_of(_api_base(values))}{owner}/settings/apps/new?state={quote(redirect.state)}"
    return {"url": url, "manifest": orjson.dumps(manifest).decode()}


async def _installation(session: Json, ctx: SetupContext) -> SetupState:
    config = parse(GitHubConfig, session["values"])
    if (await Api(config, ctx.http).call("GET", "/app/installations")).json():
        return Done(config.model_dump(exclude_unset=True))
    return _install_it(session["install_url"])


def _install_it(url: str) -> AwaitingExternal:
    instructions = "The App is made. Install it on the repositories where it should answer."
    return AwaitingExternal(instructions=instructions, redirect_url=url, poll_interval_ms=3000)
