import base64
import json

import pytest
from cryptography.hazmat.primitives.serialization import PrivateFormat
from yarl import URL

from channel_plugins.github import manifest
from channel_plugins.github.config import GitHubConfig, site_of
from hermit.sdk.testing import Harness, SetupHarness
from tests.fakes.github import pem


@pytest.mark.parametrize(
    "pasted",
    [
        lambda key: key.replace("\n", "\r\n"),
        lambda key: key.replace("\n", " "),
        lambda key: key.replace("\n", ""),
        json.dumps,
        lambda key: "\n".join(key.splitlines()[1:-1]),
        lambda key: base64.b64encode(key.encode()).decode(),
        lambda key: pem(format=PrivateFormat.PKCS8),
    ],
    ids=["crlf", "spaces", "one line", "escaped", "body", "base64", "pkcs8"],
)
def test_a_key_is_read_however_it_was_pasted(pasted):
    config = GitHubConfig(webhook_secret="s", app_id=1, private_key=pasted(pem()))
    assert config.private_key == pem().strip()


@pytest.mark.parametrize(
    ("app", "change", "cause"),
    [
        (False, {"token": "ghp_wrong"}, "Bad credentials"),
        (False, {"token": None}, "Give token"),
        (True, {"token": "ghp_first"}, "not both"),
        (True, {"app_id": "1"}, "App ID and private key"),
        (True, {"private_key": "SHA256:abc="}, "fingerprint"),
        (True, {"private_key": "0123456789abcdef" * 2}, "client secret"),
    ],
)
async def test_a_wrong_config_is_refused_with_its_cause(github, hermit, app, change, cause):
    await hermit.add_agent()
    body = {"channelType": "github", "config": {**github.config(app), **change}}
    answer = await hermit.call("POST", "/api/agents/bot/channels", body)
    assert answer.status == 400 and cause in answer.body["error"]["message"]


async def test_without_a_public_address_the_setup_asks_for_a_token(github):
    async with SetupHarness(manifest, public_url=None) as setup:
        state = await setup.begin(api_base=github.url)
        assert [field.key for field in state.fields] == ["token", "webhook_secret"]
        state = await setup.submit(token="ghp_wrong", webhook_secret=github.secret)
        assert "Bad credentials" in state.fields[0].error
        done = await setup.submit(token=f' "Bearer {github.token}"\n')
        assert done.config == github.config()


async def test_an_app_made_from_the_manifest_works_with_nothing_pasted(github, hermit):
    await hermit.add_agent()
    github.installed = False
    base = "/api/agents/bot/channels/github/setup"
    begun = await hermit.ok("POST", f"{base}/begin", {"api_base": github.url})
    session = f"{base}/{begun['sessionId']}"
    choice = {"way": "app", "organization": "https://github.com/acme/"}
    state = (await hermit.ok("POST", session, choice))["state"]
    form, app = URL(state["redirectUrl"]), json.loads(state["redirectForm"]["manifest"])
    assert form.path == "/organizations/acme/settings/apps/new"
    github.webhook_url = app["hook_attributes"]["url"]
    github.events, github.permissions = app["default_events"], app["default_permissions"]
    back = URL(app["redirect_url"]).with_query(code="created", state=form.query["state"])
    await hermit.ok("GET", str(back), token="")
    assert (await hermit.ok("GET", session))["state"]["redirectUrl"].endswith("/installations/new")
    github.installed = True
    row = await hermit.add_channel("github", (await hermit.ok("GET", session))["state"]["config"])
    assert github.webhook_url == row["webhookUrl"]
    await github.say("@hermit hi")
    assert [turn["status"] for turn in await hermit.finished()] == ["answered"]


async def test_diagnostics_name_what_an_app_lacks(github):
    async with Harness(manifest, github.config(app=True)) as plugin:
        github.webhook_url = plugin.ctx.url("/events")
        assert all(finding.ok for finding in await plugin.handle.check())
        github.permissions["issues"], github.installed, github.webhook_url = "read", False, ""
        github.events.remove("issue_comment")
        assert [finding.title for finding in await plugin.handle.check() if not finding.ok] == [
            "The App may not write: issues.",
            "The App does not hear: issue_comment.",
            "The App is not installed anywhere.",
            "The App's webhook goes elsewhere.",
        ]


def test_the_site_follows_from_the_api_address():
    assert site_of("https://api.github.com") == "https://github.com"
    assert site_of("https://git.acme.test/api/v3") == "https://git.acme.test"


async def test_an_invitation_works_in_a_comment(github, connect, hermit):
    row = await connect(access="private")
    invited = await hermit.ok("POST", f"{hermit.path(row)}/invitations")
    await github.say(f"@hermit {invited['code']}")
    await github.say("@hermit hi")
    assert (await hermit.finished(2))[-1]["reply"].endswith("hi")
