import pytest

from channel_plugins.discord import checks, manifest
from hermit.sdk.testing import Harness, SetupHarness, until
from tests.fakes.discord import GENERAL, OWNER, dm


async def test_the_wizard_leads_from_a_token_to_an_answer(hermit, discord):
    discord.content_intent = discord.in_server = False
    await hermit.add_agent()
    setup, api_base = "/api/agents/bot/channels/discord/setup", discord.config()["api_base"]
    begun = await hermit.ok("POST", f"{setup}/begin", {"api_base": api_base})
    assert [field["key"] for field in begun["state"]["fields"]] == ["bot_token"]

    async def step(**input):
        path = f"{setup}/{begun['sessionId']}"
        return (await hermit.ok("POST" if input else "GET", path, input or None))["state"]

    assert "does not accept" in (await step(bot_token="wrong"))["fields"][0]["error"]
    state = await step(bot_token=f"Bot {discord.token}\n")
    assert "Message Content Intent" in state["instructions"]
    assert state["redirectUrl"].endswith("/applications/7000/bot")
    discord.content_intent = True
    assert (await step())["redirectUrl"] == (
        "https://discord.com/oauth2/authorize?client_id=7000"
        "&scope=bot+applications.commands&permissions=274878008320"
    )
    discord.in_server = True
    await hermit.add_channel("discord", (await step())["config"])
    discord.say("Hello")
    await until(discord.shown)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("123456789012345678", "application ID"), ("ab" * 32, "public key"), ("a b", "no spaces")],
)
async def test_what_is_no_token_is_named(discord, typed, cause):
    async with SetupHarness(manifest) as setup:
        state = await setup.begin(**discord.config(bot_token=typed))
    assert cause in state.fields[0].error and not discord.calls


@pytest.mark.parametrize("pasted", [" {}\n", '"{}"', "Bot {}", "'bot  {}' "])
async def test_a_pasted_token_works(discord, pasted):
    config = {"bot_token": pasted.format(discord.token), "api_base": f"{discord.url}/api/v10/"}
    async with Harness(manifest, config) as channel:
        assert channel.ctx.account.id == "42"


async def problems(channel):
    return {f.title: f.advice for f in await channel.handle.check() if not f.ok}


async def test_the_round_trip_leaves_nothing_behind(channel, discord):
    await channel.connect()
    assert await problems(channel) == {}
    assert len(discord.called("create_message")) == 1
    assert not discord.shown(dm(OWNER)) and not channel.ctx.messages


async def test_the_round_trip_does_without_the_owners_dms(channel, discord):
    await channel.connect()
    discord.say("Hi", GENERAL)
    await channel.received()
    discord.hidden.add(dm(OWNER))
    assert await problems(channel) == {}


async def test_diagnostics_name_the_intent_and_give_the_invitation(channel, discord):
    await channel.connect()
    discord.content_intent = discord.in_server = False
    found = await problems(channel)
    assert "Privileged Gateway Intents" in found["Message Content Intent is off"]
    assert "client_id=7000" in found["The bot is in no server"]


async def test_a_deaf_session_is_found_and_replaced(channel, discord, monkeypatch):
    monkeypatch.setattr(checks, "ECHO_SECONDS", 0.1)
    discord.heartbeat_ms = 200
    await channel.connect()
    discord.say("One")
    await channel.received()
    [session] = discord.sessions.values()
    session.deaf = True
    discord.say("Unheard")
    assert list(await problems(channel)) == ["A test message did not come back over the gateway"]
    assert (await channel.received(2))[1].text == "Unheard"
