import shutil

import pytest
from playwright.async_api import expect

from hermit.gateway import vitals


@pytest.fixture(autouse=True)
def watchful(monkeypatch):
    monkeypatch.setattr(vitals, "LOOK_SECONDS", 0.02)


async def test_an_open_page_tells_of_a_full_disk_while_it_lasts(page, hermit, chat, monkeypatch):
    await hermit.add_agent()
    await hermit.add_channel("chat")
    await page.goto("/agents")
    banner = page.get_by_role("alert").get_by_text("The disk is full.")
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda folder: (100 << 20, 0, 0))
        await expect(banner).to_be_visible()
        await expect(page.get_by_text("Retrying")).to_be_visible()
    await expect(banner).to_be_hidden()
    await expect(page.get_by_text("Connected")).to_be_visible()


async def test_the_banner_pushes_nothing_off_the_screen(page, hermit, monkeypatch):
    await hermit.add_agent()
    await page.goto("/conversations")
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: (100 << 20, 0, 0))
    await expect(page.get_by_text("The disk is full.")).to_be_visible()
    await expect(page.get_by_role("button", name="Sign out")).to_be_in_viewport(ratio=1)
    await expect(page.get_by_role("main")).to_be_in_viewport(ratio=1)
