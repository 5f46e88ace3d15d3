from playwright.async_api import expect

from hermit.sdk import Group
from hermit.sdk.testing import until
from tests.support.browser import accessible, press


async def test_approving_by_code_blocking_and_groups(page, hermit, chat):
    await hermit.add_agent(access="private")
    await hermit.add_channel("chat")
    await page.goto("/people?status=waiting")
    await chat.say("Hi")
    await chat.say("Hi", user="bob", group=Group("g", "<Team>"), mentioned=True)
    rows = page.get_by_role("listitem")
    await expect(rows).to_have_count(2)
    await press(rows.filter(has_text="<Team>"), "Approve")
    await expect(page.get_by_role("dialog")).to_contain_text("If it is public, anyone")
    await press(page.get_by_role("dialog"), "Approve everyone")
    await expect(rows).to_have_count(1)

    await page.get_by_role("link", name="Everyone").click()
    code = (await until(chat.shown))[0][-8:]
    await page.get_by_role("searchbox").fill(f" {code[:4].lower()}-{code[4:]} ")
    await page.keyboard.press("Enter")
    await expect(rows).to_have_count(1)
    await press(rows, "Block")
    await press(page.get_by_role("dialog"), "Block")
    await expect(page.get_by_role("status")).to_contain_text("Ann is blocked.")
    statuses = {row["channelUserId"]: row["status"] for row in await hermit.senders()}
    assert statuses == {"ann": "blocked", "bob": "pending", "g": "allowed"}

    await page.goto("/people?q=ann")
    await press(rows, "Unblock")
    await expect(page.get_by_role("dialog")).to_contain_text("Ann is blocked. Lift the block?")
    await press(page.get_by_role("dialog"), "Unblock")
    await press(rows, "Approve")
    await expect(rows).to_contain_text("Approved")


async def test_an_invitation_approves_who_uses_it(page, hermit, chat):
    await hermit.add_agent(access="private")
    await hermit.add_channel("chat")
    await page.goto("/people")
    await press(page, "Invite")
    await press(page, "Create invitation")
    link = await page.locator("#invited code").first.inner_text()
    await accessible(page)
    await press(page, "Close")
    await chat.say(link.removeprefix("https://chat.example/join?code="))
    await expect(page.get_by_role("listitem")).to_contain_text("Approved")
