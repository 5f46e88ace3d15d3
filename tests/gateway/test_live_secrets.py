"""Only real secrets of live configs are scrubbed, and never out of Hermit's own words."""

import asyncio
from dataclasses import replace

import pytest
from django.core.cache import caches
from pydantic import BaseModel

from hermit import logs
from hermit.sdk import AwaitingExternal, Begun, Config, Failed, Refused, Secret
from hermit.sdk.testing import until
from tests.support.guided import Guided


def is_scrubbed(text):
    return text not in logs.describe(f"({text})")


async def test_a_password_that_is_a_word_spares_our_sentences_only(hermit, chat, agent):
    await hermit.add_agent()
    await hermit.add_channel("chat", {"token": "answer"})
    agent.will("")
    agent.will(OSError("login failed with answer for bot"))
    agent.will("Hello")
    await chat.say("one")
    await chat.say("two")
    await hermit.finished(2)
    chat.faults.append(("send", Refused("No such path: /botanswer/send")))
    await chat.say("three")
    assert [turn["reason"] for turn in await hermit.finished(3)] == [
        "The agent's answer was empty.",
        "OSError: login failed with [secret] for bot",
        "The platform refused the reply: No such path: /bot[secret]/send",
    ]


async def test_a_secret_goes_with_its_config(hermit, chat):
    await hermit.add_agent()
    channel = await hermit.add_channel("chat", {"token": "bot:first"})
    other = await hermit.add_channel(
        "chat", {"token": "other:token", "proxy": "http://u:shared@127.0.0.1:1"}
    )
    await hermit.change_channel(
        channel, config={"token": "bot:second", "proxy": "http://u:shared@127.0.0.1:1"}
    )
    await until(lambda: not is_scrubbed("bot:first"))
    assert is_scrubbed("bot:second")
    await hermit.ok("DELETE", hermit.path(channel))
    await until(lambda: not is_scrubbed("bot:second"))
    assert is_scrubbed("shared")
    await hermit.change_channel(other, enabled=False)
    await until(lambda: not is_scrubbed("shared"))


async def test_an_agents_secrets_go_with_it(hermit, model):
    config = {**model.config, "api_key": "chat-key"}
    speech = {**model.config, "api_key": "aloud", "voice": "calm"}
    await hermit.add_agent(
        backend="openai", config=config, transcription={"api_key": "speech"}, speech=speech
    )
    assert is_scrubbed("aloud") and not is_scrubbed("calm")
    assert is_scrubbed("chat-key") and is_scrubbed("speech") and not is_scrubbed("gpt-transcribe")
    await hermit.ok("DELETE", "/api/agents/bot")
    await until(lambda: not any(map(is_scrubbed, ("chat-key", "speech", "aloud"))))


async def test_a_refused_token_is_scrubbed_from_its_error_and_then_forgotten(
    hermit, chat, register
):
    async def verify(config, http):
        raise OSError(f"{config.token} is unknown")

    register(replace(chat.manifest, verify=verify))
    await hermit.add_agent()
    body = {"channelType": "chat", "config": {"token": "mistyped"}}
    answer = await hermit.call("POST", "/api/agents/bot/channels", body)
    assert answer.body["error"]["message"] == "config: OSError: [secret] is unknown"
    body["config"] = {"token": "misplaced", "unknown": "ordinary"}
    assert (await hermit.call("POST", "/api/agents/bot/channels", body)).status == 400
    assert not any(map(is_scrubbed, ["mistyped", "misplaced", "ordinary"]))


@pytest.mark.parametrize("trial", ["test", "discover"])
async def test_a_key_on_trial_is_scrubbed_and_then_forgotten(hermit, model, trial):
    model.api_key = "the-right-key"
    config = {**model.config, "api_key": "mistyped"}
    answer = await hermit.call("POST", f"/api/backends/openai/{trial}", {"config": config})
    assert "provided: [secret]" in str(answer.body)
    assert not is_scrubbed("mistyped")


async def test_a_setup_holds_its_secrets_only_while_it_can_use_them(hermit, chat, register):
    class Waits(Guided):
        async def begin(self, input, ctx):
            await ctx.store.set("token", input["token"])
            return Begun("1", AwaitingExternal(instructions="Wait."))

        async def poll(self, session_id, ctx):
            raise Refused(f"{await ctx.store.get('token')} has expired")

    caches["setup"].clear()
    await hermit.add_agent()
    setup = "/api/agents/bot/channels/chat/setup"

    async def begin(**given):
        return f"{setup}/{(await hermit.ok('POST', f'{setup}/begin', given))['sessionId']}"

    register(replace(chat.manifest, setup=Guided()))
    step = await begin()
    await hermit.ok("POST", step, {"greeting": "Ahoy", "how": "password"})
    [field] = (await hermit.ok("POST", step, {"password": "mistyped"}))["state"]["fields"]
    assert field["error"] == "[secret] is not the password." and not is_scrubbed("mistyped")

    register(replace(chat.manifest, setup=Waits()))
    step = await begin(token="pending")
    assert is_scrubbed("pending")
    for _ in range(2):
        assert (await hermit.ok("GET", step))["state"]["message"] == "[secret] has expired"
        assert not is_scrubbed("pending")
    await hermit.ok("DELETE", await begin(token="abandoned"))
    assert not is_scrubbed("abandoned")


class Login(BaseModel):
    user: str
    password: Secret


class Nested(Config):
    login: Login


@pytest.mark.parametrize(
    ("model", "config", "secrets", "ordinary"),
    [
        (
            None,
            {
                "mode": "polling", "greeting": "Good morning", "host": "irc1.example.org",
                "botToken": "swordfish", "auth": {"pass": "hunter"}, "bot": "4242:AAEx9fQ",
                "url": "https://a.example/in?format=compact&sig=signed",
            },
            ["swordfish", "hunter", "4242:AAEx9fQ", "signed"],
            ["polling", "Good morning", "irc1.example.org", "https://a.example/in", "compact"],
        ),
        (Nested, {"login": {"user": "support", "password": "hunter"}}, ["hunter"], ["support"]),
    ],
)  # fmt: skip
async def test_ordinary_values_are_no_secrets(
    hermit, chat, register, model, config, secrets, ordinary
):
    register(replace(chat.manifest, config_model=model, verify=None))
    await hermit.add_agent()
    await hermit.add_channel("chat", config)
    slot = {"namespace": "app", "config": {"note": "remark"}}
    await hermit.ok("POST", "/api/agents/bot/channels", slot)
    assert list(filter(is_scrubbed, [*secrets, *ordinary, "remark"])) == secrets


async def test_a_turn_on_a_replaced_agent_keeps_the_old_secret(hermit, chat, agent):
    await hermit.add_agent(config={"api_key": "old-key"})
    await hermit.add_channel("chat")
    gate = agent.will_pause("", Failed("old-key was refused"))
    await chat.say("hello")
    await until(lambda: agent.running)
    await hermit.ok("PATCH", "/api/agents/bot", {"config": {"api_key": "new-key"}})
    gate.set()
    assert (await hermit.finished())[0]["reason"] == "[secret] was refused"
    await until(lambda: not is_scrubbed("old-key"))


async def test_a_send_on_a_replaced_channel_keeps_the_old_secret(hermit, chat):
    gate, began = asyncio.Event(), asyncio.Event()

    async def send(message):
        began.set()
        await gate.wait()
        raise Refused("bot:old-token was refused")

    chat.options["send"] = send
    await hermit.add_agent()
    channel = await hermit.add_channel("chat", {"token": "bot:old-token"})
    await chat.say("hello")
    await began.wait()
    await hermit.change_channel(channel, config={"token": "bot:new-token"})
    gate.set()
    assert (await hermit.finished())[0]["reason"].endswith(": [secret] was refused")
    await until(lambda: not is_scrubbed("bot:old-token"))
