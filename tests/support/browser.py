"""Fixtures for browser tests: one Chromium a session, and pages that fail on any console error."""

from pathlib import Path

import pytest

from tests.support.programs import program

PASSWORD = "a long enough phrase"
AXE = Path(__file__).parents[2] / ".venv/node/node_modules/axe-core/axe.min.js"
PHONE = {"width": 390, "height": 844}


def operator(name="admin", **roles):
    """An admin or, given roles by agent id, an operator with only those."""
    from hermit.accounts.models import Operator

    row = Operator(username=name, is_admin=not roles)
    row.set_password(PASSWORD)
    row.save()
    for agent_id, role in roles.items():
        row.grants.create(agent_id=agent_id, role=role)
    return row


async def read_whole(request, send):
    """For aiohttp: a response that is left unread logs an error, in whatever test collects it."""
    response = await send(request)
    await response.read()
    return response


def cookies_of(row):
    """Those of a fresh session for this operator."""
    from django.conf import settings
    from django.contrib.sessions.backends.db import SessionStore

    from hermit.accounts import signin

    session = SessionStore()
    signin.remember(session, row)
    session.create()
    return {settings.SESSION_COOKIE_NAME: session.session_key}


async def press(within, name):
    await within.get_by_role("button", name=name, exact=True).click()
    # A form of a whole page is over when its answer, or the next page, is there.
    saving = getattr(within, "page", within).locator("form.htmx-request:not([hx-post])")
    await saving.wait_for(state="detached")


async def accessible(page):
    """Fails on anything that axe-core rates serious or critical."""
    if not AXE.exists():
        pytest.skip("axe-core is not installed: npm install --prefix .venv/node axe-core")
    await page.evaluate(AXE.read_text())
    found = (await page.evaluate("axe.run({resultTypes: ['violations']})"))["violations"]
    serious = [
        (each["id"], [(node["html"], node["failureSummary"]) for node in each["nodes"][:3]])
        for each in found
        if each["impact"] in ("serious", "critical")
    ]
    assert not serious, (page.url, serious)


@pytest.fixture(scope="session")
async def chromium():
    from playwright.async_api import async_playwright, expect

    # The headless shell opens a page at a third of the cost.
    path = program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=30_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield browser
        await browser.close()


@pytest.fixture
def servers_first(request):
    """So that pages close before their server stops: a live page logs a request that fails."""
    for name in {"hermit", "process", "scratch"}.intersection(request.fixturenames):
        request.getfixturevalue(name)


@pytest.fixture
async def browse(chromium, servers_first):
    """`await browse(url, operator)` gives a page in a browser of its own; paths are relative."""
    contexts, errors = [], []

    def logged(message):
        # Refusals and dropped sockets are logged too, and tests cause those on purpose.
        refusal = "status of 4" in message.text and "/static/" not in message.location["url"]
        dropped = "WebSocket connection" in message.text or "net::ERR_" in message.text
        dropped = dropped or message.text.startswith(("htmx:send", "htmx:afterRequest"))
        if message.type == "error" and not (refusal or dropped):
            errors.append(message.text)

    async def open_page(url, who=None, **options):
        options = {"viewport": {"width": 1360, "height": 860}, **options}
        context = await chromium.new_context(base_url=url, **options)
        contexts.append(context)
        for name, value in (cookies_of(who) if who else {}).items():
            await context.add_cookies([{"name": name, "value": value, "url": url}])
        context.on("console", logged)
        context.on("weberror", lambda error: errors.append(str(error.error)))
        return await context.new_page()

    yield open_page
    for context in contexts:
        await context.close()
    assert not errors


@pytest.fixture
async def page(hermit, browse):
    """Signed in to `hermit` as an admin."""
    return await browse(hermit.url, operator())
