import re
from pathlib import Path

import pytest
from hermit_channel_signal import manifest
from hermit_channel_signal import setup as steps

from hermit.sdk.testing import SetupHarness
from tests.fakes.signal import ACCOUNT, FakeSignal

SETUP = "/api/agents/bot/channels/signal/setup"


@pytest.fixture
async def setup():
    async with SetupHarness(manifest) as session:
        yield session


async def test_the_wizard_and_the_guide_start_a_pinned_service_that_waits(setup):
    shown = (await setup.begin()).instructions
    command = re.search(r"docker run.*?(?=```)", shown, re.S)[0].split()
    assert "JSON_RPC_RECEIVE_MODE=manual" in command
    assert command[-1] == f"bbernhard/signal-cli-rest-api:{FakeSignal().version}"
    guide = (Path(__file__).parents[3] / "docs/channels/signal.md").read_text()
    assert " ".join(command) in " ".join(guide.split())


@pytest.mark.parametrize("version", ["0.101", "0.102"])
async def test_linking_over_rest_call_for_call(hermit, signal, version):
    signal.version = version
    signal.accounts.clear()
    await hermit.add_agent()

    given = {"http_url": signal.url, "phone_number": ACCOUNT}
    begun = await hermit.ok("POST", f"{SETUP}/begin", given)
    state, session = begun["state"], f"{SETUP}/{begun['sessionId']}"
    assert (state["kind"], state["pollIntervalMs"]) == ("awaiting_external", 1000)
    assert state["qrText"] == signal.qr_text and state["qrText"].startswith("sgnl://")
    assert await hermit.ok("GET", session) == begun

    signal.scan()
    done = (await hermit.ok("GET", session))["state"]
    assert done == {"kind": "done", "config": {"http_url": signal.url, "account": ACCOUNT}}
    assert await hermit.ok("GET", "/api/agents/bot/channels") == []

    body = {"namespace": "signal", "config": done["config"], "enabled": True}
    row = await hermit.ok("POST", "/api/agents/bot/channels", body)
    await hermit.channel_becomes(row, "connected")
    await signal.say("Hello")
    await hermit.finished()
    assert signal.texts == ["You said: Hello"]


async def test_it_asks_for_whatever_is_missing(setup, signal):
    assert [field.key for field in (await setup.begin()).fields] == ["http_url", "phone_number"]
    [field] = (await setup.submit(http_url=f" {signal.url}/\n")).fields
    assert (field.key, field.type, field.error) == ("phone_number", "phone", "")
    assert (await setup.submit(phone_number=ACCOUNT)).config == signal.config
    assert not signal.links


@pytest.mark.parametrize(
    "typed",
    [
        "+1 (555) 010-0199",
        "001.555.010.0199",
        "\u202a+1\u00a0555\u2011010\u20110199\u202c",
        "＋１５５５０１００１９９",
        "tel:+1-555-010-0199",
        '"+1 (0)555 0100199"\n',
    ],
)
async def test_numbers_as_people_type_them(setup, signal, typed):
    assert (await setup.begin(http_url=signal.url, phone_number=typed)).config == signal.config


@pytest.mark.parametrize("typed", ["555 010 0199", 15550100199, "+1 555 CALL NOW", "+12", ["+1"]])
async def test_a_doubtful_number_is_asked_for_again(setup, signal, typed):
    [field] = (await setup.begin(http_url=signal.url, phone_number=typed)).fields
    assert field.key == "phone_number" and field.error
    assert (await setup.submit(phone_number=ACCOUNT)).kind == "done"


async def test_a_wrong_mode_or_address_is_named(setup, signal):
    signal.mode = "normal"
    [field] = (await setup.begin(http_url=signal.url, phone_number=ACCOUNT)).fields
    assert "normal mode" in field.error and "MODE=json-rpc" in field.error
    [field] = (await setup.submit(http_url=f"{signal.url}/v1")).fields
    assert field.key == "http_url" and "404" in field.error


async def test_an_expired_code_is_replaced(setup, signal, monkeypatch):
    signal.accounts.clear()
    first = await setup.begin(http_url=signal.url, phone_number=ACCOUNT)
    monkeypatch.setattr(steps, "QR_SECONDS", -1)
    assert [first.qr_text, (await setup.poll()).qr_text] == signal.links


async def test_another_number_that_scans_is_named(setup, signal):
    signal.accounts[:] = ["+15550100111"]
    await setup.begin(http_url=signal.url, phone_number=ACCOUNT)
    assert (await setup.poll()).kind == "awaiting_external"
    signal.scan("+15550100122")
    assert f"scanned by +15550100122, not {ACCOUNT}" in (await setup.poll()).message


async def test_a_service_that_stumbles_does_not_end_the_setup(setup, signal):
    signal.accounts.clear()
    first = await setup.begin(http_url=signal.url, phone_number=ACCOUNT)
    signal.fail("broken pipe", path="/v1/accounts")
    assert "broken pipe" in (await setup.poll()).instructions
    assert await setup.poll() == first


async def test_an_unlinked_account_that_is_still_listed_is_not_done(setup, signal):
    signal.unlink()
    state = await setup.begin(http_url=signal.url, phone_number=ACCOUNT)
    assert "docker restart" in state.instructions and not state.qr_text
    await signal.restart()
    assert (await setup.poll()).qr_text == signal.qr_text
    signal.scan()
    assert (await setup.poll()).config == signal.config


async def test_a_number_that_is_not_linked_is_not_saved(hermit, signal):
    await hermit.add_agent()
    body = {"channelType": "signal", "config": signal.config | {"account": "+15550100111"}}
    answer = await hermit.call("POST", "/api/agents/bot/channels", body)
    assert answer.status == 400 and "+15550100111 is not linked" in str(answer.body)


async def test_the_channels_own_number_outlasts_later_input(setup, signal):
    signal.accounts.append("+15550100111")
    assert [field.key for field in (await setup.begin(account=ACCOUNT)).fields] == ["http_url"]
    done = await setup.submit(http_url=signal.url, phone_number="+15550100111")
    assert done.config == signal.config
