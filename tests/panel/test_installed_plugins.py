"""From `hermit channel install` to an answer, with the real command in a scratch environment."""

import re

import pytest
from playwright.async_api import expect

from hermit.sdk.testing import until
from tests.fakes.signal import ACCOUNT, FakeSignal
from tests.fakes.wechat import FakeWeChat
from tests.support.browser import PASSWORD, accessible
from tests.support.plugins import ROOT, build_wheel
from tests.support.qr import scanned


@pytest.fixture
def installed(scratch, browse):
    """Installs a package, starts Hermit, and opens the catalogue as its first operator."""

    async def start(package):
        code, output = await scratch.run("channel", "install", package)
        assert code == 0, output
        await scratch.start()
        await scratch.add_agent(name="Helper", backend="echo", access="private")
        page = await browse(scratch.url)
        await page.goto((await until(lambda: re.search(r"\S+/welcome/\S+", scratch.output)))[0])
        await page.locator("[name=username]").fill("admin")
        for field in await page.locator("[type=password]").all():
            await field.fill(PASSWORD)
        await page.locator("form button").click()
        await expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        await page.goto("/agents/bot/add-channel")
        return page

    return start


async def first_answer(page, say, fake):
    await say(await page.locator("#invitation-code code").inner_text())
    await until(lambda: fake.texts)
    await say("Hello there")
    await expect(page.get_by_role("heading", name="It works")).to_be_visible()
    await expect(page.locator(".bubble.ours").last).to_have_text("Hello there")
    assert fake.texts[-1] == "Hello there"


async def test_signal(installed):
    page = await installed("signal")
    async with FakeSignal(linked=False) as signal:
        await page.get_by_role("link", name="Signal").click()
        await page.get_by_role("button", name="Start").click()
        await page.get_by_label("Phone number").fill(ACCOUNT)
        await page.get_by_label("Service address").fill(signal.url)
        await accessible(page)
        await page.get_by_role("button", name="Continue").click()

        assert await scanned(page) == signal.qr_text
        await accessible(page)
        signal.scan()
        await until(lambda: signal.sockets)
        await first_answer(page, signal.say, signal)

        await page.goto(page.url.replace("/ready", "/edit"))
        await page.get_by_role("link", name="Sign in again").click()
        await page.get_by_role("button", name="Sign in again").click()
        await expect(page.get_by_text(f"answers as {ACCOUNT}")).to_be_visible()


async def test_wechat(installed, tmp_path):
    page = await installed(await build_wheel(ROOT / "plugins/hermit-channel-wechat", tmp_path))
    async with FakeWeChat() as wechat:
        await page.get_by_role("link", name="WeChat").click()
        await page.get_by_text("Advanced").click()
        await page.get_by_label("API address").fill(wechat.url)
        await page.get_by_role("button", name="Start").click()

        assert await scanned(page) == (first := wechat.qr_text)
        stale = await page.locator("img.qr").get_attribute("src")
        wechat.login_status("expired")
        await expect(page.locator("img.qr")).not_to_have_attribute("src", stale)
        assert await scanned(page) == wechat.qr_text != first
        wechat.scan()

        async def say(text):
            wechat.say(text)

        await first_answer(page, say, wechat)


async def test_a_new_channel_answers_with_no_edit_to_hermit(installed, scratch):
    code, output = await scratch.run("channel", "new", "acme", "--shape", "reply")
    assert code == 0, output
    page = await installed("./hermit-channel-acme")
    await page.get_by_role("link", name="Acme").click()
    await page.get_by_label("Secret").fill("open sesame")
    await page.get_by_role("button", name="Connect").click()
    url = await page.locator("#webhook .copy code").inner_text()

    assert await scratch.ok("POST", url, {"text": "Hi"}, token="open sesame") == {"text": "Hi"}
    await expect(page.get_by_role("heading", name="It works")).to_be_visible()
    await accessible(page)
