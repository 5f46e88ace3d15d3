"""A webhook's address is its credential, and an ordinary address stays readable."""

import random
import string
from dataclasses import replace

import pytest
from aiohttp import web
from playwright.async_api import expect

from agents.models import Channel
from channel_plugins import configs
from channel_plugins.credentials import MASK, masked_address
from hermit import logs
from hermit.sdk import AwaitingUserInput, Begun, Done, SetupField
from hermit.sdk.testing import FakeServer
from tests.support.browser import operator, press

UUID = "5f0c9a1e-7b3d-4c28-9e61-d2a84b07f3c5"


@pytest.mark.parametrize(
    ("shape", "secrets"),
    [
        ("https://n8n.example/webhook/{}/chat", [UUID]),
        ("https://ping.example/{}?tag={}", [UUID, "nightly"]),
        ("https://hooks.example/services/{}/{}/{}", ["T024BE7LD", "B01ABC", "X" * 24]),
        ("https://chat.example/api/webhooks/{}/{}", ["1029384756" * 2, "x-Qk_9vTz3LmR8aWc"]),
        ("https://hooks.example/hooks/catch/{}/{}/", ["1234567", "b3kq9zx"]),
        ("https://api.example/{}/sendMessage", ["bot7000001:AAH4fQx9ZkLm3vTb8WcR"]),
        ("https://mcp.example/s/support-agent-{}/sse", ["k3x9q7zv2m8w4j6t"]),
        ("wss://me:{}@[::1]:8000/{}", ["hunter", "9f86d081884c7d65"]),
    ],
)
def test_secrets_are_masked_and_scrubbed(shape, secrets):
    url = shape.format(*secrets)
    assert masked_address(url) == shape.format(*[MASK] * len(secrets))
    with configs.protect(None, {"url": url}):
        assert not any(secret in logs.scrub(f"Cannot POST {url}") for secret in secrets)


@pytest.mark.parametrize(
    "url",
    [
        "https://api.openai.com/v1",
        "https://generativelanguage.googleapis.com/v1beta/openai/",
        "https://a.openai.azure.com/openai/deployments/gpt-4o-mini-2024-07-18?api-version=1",
        "https://models.example/meta-llama/Llama-3.1-8B-Instruct/Qwen3-235B-A22B-FP8/v1",
        "https://a.example/v1beta1/locations/us-central1/reasoningEngines/8374651029384756102",
        "https://a.example/api/CustomerSupportAgentV2/MyHTTPTriggerFunction/customersupportbot",
        "https://a.example/.well-known/agent-card.json",
        "https://hooks1.example:5678/webhook/v1/support-desk",
        "https://k3x9q7zv2m8w4j6t.example",
    ],
)
def test_names_are_left_alone(url):
    assert masked_address(url) == url
    assert configs.secrets_in(None, {"url": url}) == set()


def test_random_keys_are_found():
    chance = random.Random(0)
    for alphabet in ("0123456789abcdef", string.ascii_letters + string.digits + "-_"):
        for _ in range(200):
            assert MASK in masked_address(
                "https://a.example/" + "".join(chance.choices(alphabet, k=43))
            )


def test_the_words_of_a_secret_address_stay_words():
    url = f"https://a.example/customer-support-agent-{UUID}/webhook/agent1/chat"
    with configs.protect(None, {"url": url}):
        text = "The customer-support-agent agent1 has no webhook for this chat."
        assert logs.scrub(text) == text


class Workflow(FakeServer):
    """Lists models, and names any other path in its refusal."""

    def __init__(self):
        self.paths = []

    async def handle(self, request):
        self.paths.append(request.path)
        if request.path.endswith("/v1/models"):
            return web.json_response({"data": [{"id": "small"}]})
        return web.Response(status=404, text=f"{request.path.partition('/webhook/')[2]} is unknown")


async def test_it_is_used_and_never_shown(hermit, chat, browse):
    async with Workflow() as workflow:
        config = {"base_url": f"{workflow.url}/webhook/{UUID}", "model": "small"}
        made = await hermit.add_agent(backend="openai", config=config)
        assert made["config"]["base_url"] == f"{workflow.url}/webhook/{MASK}"
        await hermit.ok("PATCH", "/api/agents/bot", {"config": made["config"]})
        await hermit.add_channel("chat", {"greeting": config["base_url"]})
        await chat.say("hello")
        [turn] = await hermit.finished()
        assert workflow.paths == [f"/webhook/{UUID}/chat/completions"]
        assert "404: [secret]/chat/completions is unknown" in turn["reason"]

        suggested = await hermit.ok("POST", "/api/agents/bot/discover", {"config": {}})
        assert suggested["values"]["base_url"].endswith(f"/{MASK}/v1")
        typed = await hermit.ok("POST", "/api/agents/bot/discover", {"config": config})
        assert typed["values"]["base_url"].endswith(f"/{UUID}/v1")

    for path in ("agents", "agents/bot/channels", f"agents/bot/turns/{turn['id']}", "audit"):
        assert UUID not in str(await hermit.ok("GET", f"/api/{path}"))
    page = await browse(hermit.url, operator("olga", bot="owner"))
    for path in ("/agents/bot", "/agents/bot/edit"):
        await page.goto(path)
        assert MASK in (html := await page.content()) and UUID not in html


class AsksForTheServer:
    async def begin(self, input, ctx):
        return Begun("1", AwaitingUserInput(fields=[SetupField(key="api_base", label="Server")]))

    async def submit(self, session_id, input, ctx):
        return Done({**input, "token": "first-bot:renewed"})

    async def poll(self, session_id, ctx):
        raise NotImplementedError


async def test_signing_in_again_keeps_it_without_showing_it(hermit, chat, register, page):
    register(replace(chat.manifest, setup=AsksForTheServer()))
    await hermit.add_agent()
    row = await hermit.add_channel("chat", {"api_base": f"https://a.example/{UUID}"})
    await page.goto(f"/agents/bot/channels/{row['id']}/edit?by=setup")
    await press(page, "Sign in again")
    await expect(page.get_by_label("Server")).to_have_value(f"https://a.example/{MASK}")
    await press(page, "Continue")
    await expect(page.get_by_text("Saved.")).to_be_visible()
    config = Channel.objects.get(id=row["id"]).config
    assert (config["api_base"], config["token"]) == (
        f"https://a.example/{UUID}",
        "first-bot:renewed",
    )
