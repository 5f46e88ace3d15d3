"""The page for an agent's language and notices."""

import pytest
from playwright.async_api import expect

from agents.models import Agent
from tests.support.browser import accessible, press


@pytest.fixture
async def elsewhere(hermit, page):
    """Opens the page, and gives a way to change the notices behind its back."""
    await hermit.add_agent(notices={"apology": {"nl": "Sorry hoor."}, "stopped": "Halt."})
    await page.goto("/agents/bot")
    await page.get_by_role("link", name="Notices").click()
    return lambda **notices: hermit.ok("PATCH", "/api/agents/bot", {"notices": notices})


async def opened(page, key):
    notice = page.locator(f"#notice-{key}")
    await notice.locator("summary").first.click()
    return notice


async def test_only_what_was_edited_is_saved(page, elsewhere):
    await elsewhere(apology={"nl": "Sorry hoor.", "fr": "Pardon."}, invited="Come in.")
    await page.get_by_label("The agent's language").select_option("German")
    apology = await opened(page, "apology")
    await expect(apology.get_by_label("Dutch")).to_have_value("Sorry hoor.")
    await expect(apology.get_by_text("Entschuldigung, darauf konnte ich")).to_be_visible()
    await apology.get_by_label("German").fill("<b>Hoppla</b>\nNoch einmal?")
    await (await opened(page, "stopped")).get_by_label("All languages").fill("")
    await accessible(page)
    await press(page, "Save")
    await expect(page.get_by_text("German, with 2 notices replaced")).to_be_visible()
    assert Agent.objects.get().notices == {
        "apology": {"de": "<b>Hoppla</b>\nNoch einmal?", "fr": "Pardon.", "nl": "Sorry hoor."},
        "invited": "Come in.",
    }
    await page.go_back()
    await page.reload()
    await expect(page.locator("#notice-apology > summary")).to_contain_text("<b>Hoppla</b>")


async def test_a_conflict_and_a_mistake_lose_nothing_that_was_typed(page, elsewhere):
    await elsewhere(stopped="Whoa.")
    stopped = (await opened(page, "stopped")).get_by_label("All languages")
    pairing = (await opened(page, "pairing")).get_by_label("All languages")
    await stopped.fill("Done.")
    await pairing.fill("Members only.")
    await press(page, "Save")
    await expect(page.locator("#notice-stopped .error")).to_contain_text("changed to “Whoa.”")
    await press(page, "Save")
    await expect(page.locator("#notice-pairing .error")).to_contain_text("must contain {code}")
    await expect(pairing).to_have_value("Members only.")
    assert Agent.objects.get().notices["stopped"] == "Whoa."
    await pairing.fill("Members only: {code}")
    await press(page, "Save")
    await expect(page.get_by_text("with 3 notices replaced")).to_be_visible()
    assert Agent.objects.get().notices["stopped"] == "Done."
