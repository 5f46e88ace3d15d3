import base64
import gzip
import json

import pytest
from yarl import URL

from channel_plugins import lark
from channel_plugins.feishu import manifest
from hermit.sdk.testing import SetupHarness, until


async def test_a_scan_leads_to_an_answer(hermit, feishu):
    await hermit.add_agent()
    setup = "/api/agents/bot/channels/feishu/setup"
    begun = await hermit.ok("POST", f"{setup}/begin", {"api_base": feishu.url})
    path = f"{setup}/{begun['sessionId']}"
    state = (await hermit.ok("POST", path, {"app_id": "", "app_secret": ""}))["state"]
    query = URL(state["qrText"]).query
    wanted = json.loads(gzip.decompress(base64.urlsafe_b64decode(query["addons"] + "==")))
    assert query["user_code"] == "AB-12" and "cardkit:card:write" in wanted["scopes"]["tenant"]
    assert (await hermit.ok("GET", path))["state"]["kind"] == "awaiting_external"
    feishu.scan_answers.append({"client_id": feishu.app_id, "client_secret": feishu.app_secret})
    await hermit.add_channel("feishu", (await hermit.ok("GET", path))["state"]["config"])
    await feishu.say("Hello")
    await until(feishu.shown)


@pytest.mark.parametrize(("chosen", "kind"), [(lark.manifest, "done"), (manifest, "error")])
async def test_a_lark_organisation_needs_the_lark_channel(feishu, chosen, kind):
    feishu.scan_answers += [
        {"user_info": {"tenant_brand": "lark"}},
        {"client_id": feishu.app_id, "client_secret": feishu.app_secret},
    ]
    async with SetupHarness(chosen) as setup:
        await setup.begin(api_base=feishu.url)
        await setup.submit()
        await setup.poll()
        assert (await setup.poll()).kind == kind


async def test_a_declined_scan_says_so(feishu):
    feishu.scan_answers.append({"error": "access_denied"})
    async with SetupHarness(manifest) as setup:
        await setup.begin(api_base=feishu.url)
        await setup.submit()
        assert "declined" in (await setup.poll()).message


async def test_wrong_keys_mark_their_field_and_pasted_ones_work(feishu):
    def errors(state):
        return {field.key: field.error for field in state.fields if field.error}

    async with SetupHarness(manifest) as setup:
        await setup.begin(api_base=f"{feishu.url}/open-apis/")
        assert list(errors(await setup.submit(app_id="cli_other"))) == ["app_secret"]
        assert list(errors(await setup.submit(app_secret="wrong"))) == ["app_id"]
        assert list(errors(await setup.submit(app_id=f' "{feishu.app_id}"'))) == ["app_secret"]
        feishu.has_bot = False
        state = await setup.submit(app_secret=f"{feishu.app_secret}\n")
        assert "Bot capability" in errors(state)["app_id"]
        feishu.has_bot = True
        assert (await setup.submit()).config == {**feishu.config(), "mode": "websocket"}


def test_each_brand_has_its_own_host():
    hosts = [m.config_model(app_id="a", app_secret="s").api_base for m in (manifest, lark.manifest)]
    assert hosts == ["https://open.feishu.cn", "https://open.larksuite.com"]


async def test_diagnostics_name_a_missing_permission(channel, feishu):
    assert all(finding.ok for finding in await channel.handle.check())
    feishu.scopes.remove("im:resource")
    [problem] = [finding for finding in await channel.handle.check() if not finding.ok]
    assert problem.title == "The app cannot send images and files"
    assert f"{feishu.app_id}/auth?q=im:resource" in problem.advice


async def test_webhook_mode_asks_for_a_key(feishu):
    async with SetupHarness(manifest) as setup:
        state = await setup.begin(**feishu.config() | {"mode": "webhook"})
        assert [field.key for field in state.fields if field.error] == ["encrypt_key"]
        assert (await setup.submit(encrypt_key="key")).config["mode"] == "webhook"
