"""Trying credentials before they are saved, and diagnostics afterwards."""

from channel_plugins.github.api import Api, Json
from channel_plugins.github.catch_up import APP_HOOK, PERMISSION, CatchUp
from channel_plugins.github.config import GitHubConfig
from channel_plugins.github.inbound import EVENTS
from hermit.sdk import Account, ChannelError, Finding, Http, NeedsSetup, Refused

PERMISSIONS = {"issues": "write", "pull_requests": "write"}
HOOKS_CHECKED = 10
UNCONFIRMED = "The credentials could not be confirmed."


async def identify(api: Api) -> Json:
    try:
        identity: Json = (await api.call("GET", "/app" if api.is_app else "/user")).json()
    except Refused as error:
        field = "app_id" if api.is_app else "token"
        raise NeedsSetup(
            f"GitHub does not say whose {field} this is. {error}", field=field
        ) from None
    return identity


async def verify(config: GitHubConfig, http: Http) -> Account:
    api = Api(config, http)
    identity = await identify(api)
    if api.is_app:
        return Account(f"app-{identity['id']}", identity["slug"])
    return Account(str(identity["id"]), identity["login"])


async def diagnose(api: Api, catch_up: CatchUp, url: str | None) -> list[Finding]:
    identity = await identify(api)
    findings = [Finding(True, f"Answers to @{identity.get('slug') or identity['login']}.")]
    findings += await _of_app(api, identity, url) if api.is_app else []
    if not url:
        findings.append(Finding(False, "GitHub needs a public address.", "Set HERMIT_PUBLIC_URL."))
    if not (hooks := await catch_up.hooks()):
        advice = "Add this channel's webhook URL under the repository's Settings → Webhooks."
        findings.append(Finding(False, "No webhook has delivered here yet.", advice))
    return findings + [await _of_hook(api, hook) for hook in hooks[-HOOKS_CHECKED:]]


async def _of_app(api: Api, app: Json, url: str | None) -> list[Finding]:
    findings, settings = [], "Change it in the App's settings, under Permissions & events."
    if lacking := [name for name in PERMISSIONS if app["permissions"].get(name) != "write"]:
        findings.append(Finding(False, f"The App may not write: {', '.join(lacking)}.", settings))
    if unheard := [event for event in EVENTS if event not in app["events"]]:
        findings.append(Finding(False, f"The App does not hear: {', '.join(unheard)}.", settings))
    if not (await api.call("GET", "/app/installations", params={"per_page": 1})).json():
        advice = f"Install it at {app['html_url']}/installations/new."
        findings.append(Finding(False, "The App is not installed anywhere.", advice))
    if url and (await api.call("GET", f"{APP_HOOK}/config")).json().get("url") != url:
        findings.append(Finding(False, "The App's webhook goes elsewhere.", f"Set it to {url}."))
    return findings


async def _of_hook(api: Api, hook: str) -> Finding:
    try:
        log = (await api.call("GET", f"{hook}/deliveries", params={"per_page": 1})).json()
    except ChannelError as error:
        return Finding(False, f"Missed deliveries of {hook} are lost.", f"{error} {PERMISSION}")
    if log and not 200 <= log[0]["status_code"] < 300:
        advice = "Check the webhook's URL and secret."
        return Finding(False, f"The last delivery of {hook} failed: {log[0]['status']}.", advice)
    return Finding(True, f"Missed deliveries of {hook} can be fetched.")
