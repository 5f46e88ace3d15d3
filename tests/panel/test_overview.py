import pytest
from playwright.async_api import expect

from hermit.sdk import Failed, Refused
from tests.support.browser import accessible, press

pytestmark = pytest.mark.usefixtures("prompt_indexing")


async def test_each_trouble_has_a_button_that_ends_it(page, hermit, chat, agent):
    await hermit.add_agent(access="private")
    chat.faults.append(("connect", Refused("Another program has this bot.")))
    await hermit.add_channel("chat", status="error")
    await page.goto("/")
    calm = page.get_by_text("Nothing needs you")
    await expect(page.get_by_text("Another program has this bot.")).to_be_visible()
    await press(page, "Restart")
    await expect(calm).to_be_visible()

    await chat.say("Let me in")
    await press(page, "Approve")
    await expect(calm).to_be_visible()

    agent.will(Failed("Out of credit."))
    await chat.say("Hello")
    await press(page, "Retry")
    await expect(calm).to_be_visible()
    assert (await hermit.finished(2))[1]["reply"] == "You said: Hello"


async def test_a_bar_leads_to_its_messages(page, hermit, chat, agent):
    await hermit.add_agent()
    await hermit.add_channel("chat")
    agent.will(Failed("Out of credit."))
    await chat.say("Doomed")
    await chat.say("Fine")
    await page.goto("/?period=7d")
    await expect(page.locator("figcaption strong").first).to_have_text("2")
    await page.get_by_role("group", name="Failed over time").locator("a").click()
    await expect(page.locator(".thread")).to_contain_text(["Doomed"])
    await expect(page.locator(".thread")).to_have_count(1)


@pytest.mark.parametrize("path", ["/", "/agents/bot"])
async def test_an_agent_that_is_down_and_its_failures(page, hermit, chat, agent, path):
    await hermit.add_agent()
    await hermit.add_channel("chat")
    await page.goto(path)
    agent.will(Failed("No route.", retry_after=3600, unavailable=True))
    await chat.say("One")
    await hermit.agent_is_down()
    await chat.say("Two")
    await expect(page.get_by_text("2 messages waiting")).to_be_visible()
    await accessible(page)

    agent.otherwise = lambda request: [Failed("The key is wrong.")]
    await press(page, "Try now")
    await expect(page.get_by_text("bot: 2 messages failed in the last day")).to_be_visible()
    agent.otherwise = None
    await press(page, "Retry all")
    await expect(page.locator("#outage-bot, #failures-bot")).to_have_count(0)
    assert [turn["status"] for turn in await hermit.finished(2)] == ["answered"] * 2
