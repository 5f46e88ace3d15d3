import pytest
from playwright.async_api import expect

from agents.models import Agent, Conversation, Turn
from hermit.sdk import Failed, Finding, Thinking
from tests.fakes.model import FakeModel
from tests.support.browser import PHONE, operator, press

KEY = "sk-0123456789"


@pytest.fixture
async def model():
    async with FakeModel(api_key=KEY) as fake:
        yield fake


def field(page, name):
    return page.locator(f"[name='{name}']")


async def say(page, text):
    await page.get_by_role("textbox", name="Message").fill(text)
    await page.keyboard.press("Enter")


async def test_settings_are_suggested_and_tried_before_they_are_saved(page, model):
    await page.goto("/agents/_new")
    await field(page, "name").fill("Café <b>help</b>")
    await field(page, "config.base_url").fill(model.base_url)
    await field(page, "config.api_key").fill(KEY)
    await press(page, "Test")
    await expect(page.locator("#trial")).to_contain_text("Model: This is required.")
    await press(page, "Get suggestions")
    await expect(page.locator("datalist option")).to_have_count(len(model.models))
    await field(page, "config.model").fill(model.models[0])
    await press(page, "Test")
    await expect(page.locator("#trial")).to_contain_text("It answered in")
    assert not Agent.objects.exists()

    await field(page, "agentId").fill("not an id")
    await press(page, "Create agent")
    await expect(field(page, "agentId")).to_have_attribute("aria-invalid", "true")
    await field(page, "agentId").fill("")
    await press(page, "Create agent")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Café <b>help</b>")
    assert Agent.objects.get(id="cafe-bhelpb").config["api_key"] == KEY


async def test_answering_in_voice_is_switched_on_and_off(page, hermit, model):
    await hermit.add_agent(backend="echo")
    await page.goto("/agents/bot/edit")
    await page.get_by_text("Voice notes").click()
    await expect(field(page, "speech.voice")).to_be_hidden()
    await field(page, "speak").check()
    for key, value in model.config.items():
        await field(page, f"speech.{key}").fill(value)
    await press(page, "Save")
    await expect(field(page, "speech.voice")).to_have_attribute("aria-invalid", "true")
    await field(page, "speech.voice").fill("calm")
    await press(page, "Save")
    await expect(page.get_by_role("button", name="Test", exact=True)).to_be_visible()
    assert Agent.objects.get().speech == model.config | {"voice": "calm", "format": "opus"}

    await page.goto("/agents/bot/edit")
    assert KEY not in await page.content()
    await field(page, "speak").uncheck()
    await press(page, "Save")
    await expect(page.get_by_role("button", name="Test", exact=True)).to_be_visible()
    assert Agent.objects.get().speech is None


async def test_editing_keeps_secrets_off_the_page_and_in_the_agent(page, hermit, model):
    await hermit.add_agent(backend="openai", config=model.config)
    await page.goto("/agents/bot/edit")
    assert KEY not in await page.content()
    await page.get_by_text("Limits").click()
    await field(page, "timeoutSeconds").fill("0")
    await field(page, "maxConcurrentTurns").fill("2")
    await page.get_by_text("Voice notes").click()
    await field(page, "transcribe").check()
    await page.get_by_label("Approved people").check()
    await press(page, "Save")
    await expect(field(page, "timeoutSeconds")).to_have_attribute("aria-invalid", "true")
    await field(page, "timeoutSeconds").fill("90")
    await press(page, "Save")
    await press(page, "Test")
    await expect(page.locator("#trial")).to_contain_text("It answered in")
    row = Agent.objects.get()
    assert (row.access, row.max_concurrent_turns, row.timeout_seconds) == ("private", 2, 90)
    assert row.transcription["model"]

    await page.goto("/agents/bot/edit")
    await page.get_by_role("radio", name="Echo").check()
    await expect(field(page, "config.api_key")).to_have_count(0)
    await press(page, "Save")
    await expect(page.get_by_text("Echo · Approved people only")).to_be_visible()

    await page.goto("/agents/bot/edit")
    await press(page, "Delete agent")
    await press(page.get_by_role("dialog"), "Delete")
    await expect(page.get_by_text("No agents yet")).to_be_visible()


async def test_a_channel_card_is_live_and_its_controls_work(page, hermit, chat):
    await hermit.add_agent()
    await page.goto("/agents/bot")

    async def check():
        return [Finding(False, "Privacy mode is on", "Switch it **off**.")]

    chat.options["check"] = check
    await hermit.add_channel("chat")
    card = page.get_by_role("article")
    await expect(card).to_contain_text("Connected")
    await press(card, "Check")
    await expect(card).to_contain_text("Switch it off.")
    await chat.say("Hello")
    await expect(card).not_to_contain_text("never")
    await expect(card).to_contain_text("Problem: Privacy mode is on")

    await card.get_by_role("switch").click()
    await expect(card).to_contain_text("Off")
    assert chat.connections == 0
    await card.get_by_role("switch").click()
    await expect(card).to_contain_text("Connected")

    await press(card, "Delete Chat")
    await press(page, "Cancel")
    assert await hermit.ok("GET", "/api/agents/bot/channels")
    await press(card, "Delete Chat")
    await press(page.get_by_role("dialog"), "Delete")
    await expect(page.get_by_text("Not on any platform yet")).to_be_visible()


async def test_the_test_chat_streams_stops_and_remembers(page, hermit, agent):
    await hermit.add_agent(access="private")
    await page.goto("/agents/bot")
    log = page.get_by_role("log")
    gate = agent.will_pause("**Half**", Thinking("private"), " and whole")
    await say(page, "<i>One</i>")
    await expect(log.locator("strong")).to_have_text("Half")
    gate.set()
    await expect(log).to_contain_text("Half and whole")
    await hermit.finished()

    await page.reload()
    await expect(log).to_contain_text("<i>One</i>")
    await expect(log).not_to_contain_text("private")
    agent.will_pause("Endless")
    await say(page, "Two")
    await expect(log).to_contain_text("Endless")
    await press(page, "Stop")
    await expect(log).to_contain_text("The sender stopped it")
    assert agent.requests[1].history and agent.cancelled == 1

    await press(page, "Start afresh")
    await expect(log).to_contain_text("A new conversation")
    agent.will(Failed("Out of credit."))
    await say(page, "Three")
    await expect(log.get_by_role("link")).to_contain_text("Out of credit.")
    assert not agent.requests[2].history


async def test_an_answer_cannot_bring_markup_of_its_own(page, hermit, agent):
    await hermit.add_agent()
    await page.goto("/agents/bot")
    agent.will(
        '<img src=x onerror=alert(1)> [a](javascript:alert(1)) [b](https://b.example/?a=1&b="2")\n'
        '![c](https://c.example/c.png)\n\n```"><script>\ncode\n```\n\nThe end'
    )
    await say(page, "Go")
    answer = page.locator(".answer")
    await expect(answer).to_contain_text("<img src=x onerror=alert(1)>")
    await expect(answer.locator("img, script")).to_have_count(0)
    links = await answer.locator("a").evaluate_all("links => links.map(link => link.href)")
    assert links == ["https://b.example/?a=1&b=%222%22", "https://c.example/c.png"]


async def test_a_wide_answer_scrolls_and_keeps_its_numbers_whole(page, hermit, agent):
    await hermit.add_agent()
    await page.set_viewport_size(PHONE)
    await page.goto("/agents/bot")
    agent.will("|Price" * 9 + "\n" + "|-" * 9 + "\n" + "|$1,000" * 9 + f"\n\n    {'code ' * 40}")
    await say(page, "Prices?")
    await hermit.finished()
    await page.reload()
    for block in (page.locator(".answer .wide"), page.locator(".answer pre")):
        assert await block.evaluate("block => block.scrollWidth > 1.5 * block.clientWidth")
    assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


async def test_a_viewer_sees_only_their_agent_and_no_controls(hermit, browse, chat):
    for name in ("bot", "hidden"):
        await hermit.add_agent(name)
    await hermit.add_channel("chat")
    page = await browse(hermit.url, operator("viewer", bot="viewer"))
    await page.goto("/agents")
    await expect(page.get_by_role("heading", level=2)).to_have_text(["bot"])
    await page.goto("/agents/bot")
    await expect(page.get_by_role("main").locator("button")).to_have_count(0)
    for path, status in (("hidden", 404), ("bot/edit", 403), ("_new", 403)):
        assert (await page.goto(f"/agents/{path}")).status == status


async def test_joining_is_switched_off_and_on(page, hermit):
    await hermit.add_agent(backend="echo", joinMessages=None)
    for wanted in (False, True):
        await page.goto("/agents/bot/edit")
        await page.locator("summary", has_text="Conversation").click()
        await expect(field(page, "joinMessages")).to_be_checked(checked=not wanted)
        await field(page, "joinMessages").set_checked(wanted)
        await press(page, "Save")
        await expect(page).to_have_url(f"{hermit.url}/agents/bot")
        assert Agent.objects.get().join_messages is wanted


async def test_the_history_s_size_and_the_quiet_time(page, hermit, chat, model):
    await hermit.add_agent(backend="openai", config=model.config)
    await hermit.add_channel("chat")
    await page.goto("/agents/bot/edit")
    await page.locator("summary", has_text="Conversation").click()
    await field(page, "historyTurns").fill("501")
    await field(page, "freshAfterMinutes").fill("30")
    await press(page, "Save")
    await expect(field(page, "historyTurns")).to_have_attribute("aria-invalid", "true")
    await field(page, "historyTurns").fill("1")
    await press(page, "Save")
    await expect(page).to_have_url(f"{hermit.url}/agents/bot")
    for text in "abc":
        await chat.say(text)
    await hermit.finished(3)
    assert [each["content"] for each in model.requests[-1]["messages"][1:]] == [
        "b",
        "You said: b",
        "c",
    ]
    Conversation.objects.update(last_at=1)
    Turn.objects.update(finished_at=1)
    await chat.say("d")
    await hermit.finished(4)
    assert [each["content"] for each in model.requests[-1]["messages"][1:]] == ["d"]
