"""An emptied setting means none or, where there must be a value, shows the default."""

from dataclasses import replace

import pytest
from playwright.async_api import expect
from pydantic import Field

from agents.models import Channel
from hermit.sdk import Attachment
from tests.support.browser import press
from tests.support.chat import ChatConfig
from tests.support.guided import Guided


class Rich(ChatConfig):
    prefix: str = "!"
    rooms: list[str] = Field(default_factory=lambda: ["lobby"])
    most: int | None = 5
    port: int = 6697


def channel():
    return Channel.objects.get(channel_type="chat")


async def is_set_up(page):
    await expect(page.get_by_role("heading", level=1)).to_contain_text("is set up")


async def test_an_agent_that_takes_no_files_is_sent_no_photo(page, hermit, chat, model):
    async def download(attachment):
        yield b"\x89PNG\r\n\x1a\n"

    chat.options["download"] = download
    await hermit.add_agent(backend="openai", config=model.config)
    await hermit.add_channel("chat")
    await page.goto("/agents/bot/edit")
    await page.locator("#settings").get_by_text("Advanced").click()
    await page.get_by_label("Files it takes").fill("")
    await press(page, "Save")
    await expect(page.get_by_text("Saved.")).to_be_visible()
    photo = Attachment(ref={}, name="a.png", media_type="image/png")
    await chat.say("Look", attachments=(photo,))
    await hermit.finished()
    assert "Look" in str(model.requests) and "image_url" not in str(model.requests)


async def test_emptied_limits(page, hermit):
    limits = {"senderRateLimit": 5, "maxConcurrentTurns": 2, "timeoutSeconds": 90}
    await hermit.add_agent(backend="echo", **limits)
    await page.goto("/agents/bot/edit")
    await page.get_by_text("Limits").click()
    for name in limits:
        await page.locator(f"[name={name}]").fill("")
    await press(page, "Save")
    await expect(page.get_by_text("Saved.")).to_be_visible()
    saved = await hermit.ok("GET", "/api/agents/bot")
    assert [saved[name] for name in limits] == [0, None, 600]


async def test_an_agents_name_cannot_be_blank(page, hermit):
    await hermit.add_agent(backend="echo", name="Helper")
    await page.goto("/agents/bot/edit")
    await page.get_by_label("Name", exact=True).fill("  ")
    await press(page, "Save")
    await expect(page.locator(".error")).to_have_text("This is required.")
    assert (await hermit.ok("PATCH", "/api/agents/bot", {"name": ""}))["name"] == "bot"


@pytest.fixture
async def rich(hermit, chat, register):
    register(replace(chat.manifest, config_model=Rich, setup=Guided()))
    await hermit.add_agent()
    row = await hermit.add_channel("chat", {"port": 1, "proxy": "http://127.0.0.1:9"})
    return await hermit.change_channel(row, label="Mine")


async def test_a_channels_settings_in_the_panel(page, hermit, rich):
    await page.goto(f"/agents/bot/channels/{rich['id']}/edit")
    await page.get_by_text("Advanced").click()
    for label in ("Prefix", "Rooms", "Most", "Port", "Name", "Proxy"):
        await page.get_by_label(label, exact=True).fill("")
    await page.get_by_label("Token").fill("first-bot:secret")
    await press(page, "Save")
    await is_set_up(page)
    wanted = {"prefix": "", "rooms": [], "most": None, "proxy": None, "port": 6697}
    assert wanted.items() <= channel().config.items()
    assert channel().label == "Chat"

    await page.goto(f"/agents/bot/channels/{rich['id']}/edit")
    await expect(page.get_by_label("Port")).to_have_attribute("placeholder", "Default: 6697")
    await page.get_by_label("Greeting").fill("Ahoy")
    await press(page, "Save")
    await is_set_up(page)
    assert wanted.items() <= channel().config.items()


async def test_over_rest_empty_is_none_and_null_is_the_default(hermit, rich):
    keys = ("prefix", "rooms", "most", "proxy")
    token = {"token": "first-bot:secret"}
    for given, wanted in (("", ["", [], None, None]), (None, ["!", ["lobby"], 5, None])):
        row = await hermit.change_channel(rich, config=dict.fromkeys(keys, given) | token)
        assert [row["config"][key] for key in keys] == wanted
    refused = await hermit.call("PATCH", hermit.path(rich), {"config": {"port": ""}})
    assert (refused.status, refused.body["error"]["field"]) == (400, "port")


async def test_a_proxy_emptied_before_signing_in_again_is_gone(page, rich):
    await page.goto(f"/agents/bot/channels/{rich['id']}/edit?by=setup")
    await page.get_by_text("Advanced").click()
    await page.get_by_label("Proxy").fill("")
    await press(page, "Sign in again")
    await page.get_by_label("Greeting").fill("Ahoy")
    await press(page, "Continue")
    await page.get_by_label("Password").fill("correct horse")
    await press(page, "Continue")
    await is_set_up(page)
    assert channel().config["proxy"] is None
