import re

from playwright.async_api import expect

from hermit.sdk.testing import until
from tests.fakes.model import FakeModel
from tests.fakes.telegram import FakeTelegram
from tests.support.browser import PASSWORD


async def test_from_the_printed_link_to_a_streamed_answer_on_telegram(process, browse):
    await process.start(from_nothing=True)
    [link] = re.findall(r"http\S+/welcome/\S+", process.output)
    page = await browse(process.url)
    async with FakeModel(api_key="sk-0123456789") as model, FakeTelegram() as telegram:
        await page.goto(link)
        await page.get_by_label("Username").fill("owner")
        await page.get_by_label("Password").fill(PASSWORD)
        await page.get_by_role("button", name="Create account").click()

        await page.get_by_label("Name", exact=True).fill("Support")
        await page.get_by_label("Base URL").first.fill(model.base_url)
        await page.get_by_label("API key").first.fill("sk-0123456789")
        await page.get_by_label("Model", exact=True).first.fill(model.models[0])
        await page.get_by_role("button", name="Create agent").click()

        await page.get_by_role("link", name="Add channel").click()
        await page.get_by_role("link", name="Telegram").click()
        await page.get_by_label("Bot token").fill(f" {telegram.token} ")
        await page.get_by_text("Advanced").click()
        await page.locator("[name=api_base]").fill(telegram.url)
        await page.get_by_role("button", name="Connect").click()

        telegram.say(await page.locator("#invitation-code code").inner_text())
        await until(lambda: "approved" in "".join(telegram.shown()))
        gate = model.will_pause("The first half", " and the second.")
        telegram.say("Hello")
        await until(lambda: "The first half" in telegram.shown()[-1])
        gate.set()
        await until(lambda: telegram.shown()[1:] == ["The first half and the second."])

        await expect(page.get_by_role("heading", name="It works")).to_be_visible()
        await page.get_by_role("link", name="Finish").click()
        await expect(page.get_by_role("article")).to_contain_text("Connected")
        assert (await page.goto(link)).status == 403
        await process.stop()
    assert "Traceback" not in process.output
