import aiohttp
import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from playwright.async_api import expect

from agents.models import Turn
from hermit.panel import conversations
from hermit.records.models import Entry
from hermit.sdk import Failed, File, NeedsSetup
from hermit.sdk.testing import until
from tests.support.browser import cookies_of, operator, press


@pytest.fixture(autouse=True)
async def channel(prompt_indexing, hermit, chat):
    await hermit.add_agent(senderRateLimit=0)
    return await hermit.add_channel("chat")


async def open_last(page, hermit, count=1):
    turn = (await hermit.finished(count))[-1]
    await page.goto(f"/conversations/{turn['conversationId']}")
    return page.get_by_role("complementary", name="Trace")


async def test_taking_over_replying_and_handing_back(page, hermit, chat, agent):
    await page.goto("/conversations")
    await chat.say("Hello")
    await page.get_by_role("link", name="Ann").click()
    await press(page, "Take over")
    box, log = page.get_by_label("Reply as the bot"), page.get_by_role("log")
    await box.fill("A person here")
    await chat.say("Is anyone there?")
    await expect(log).to_contain_text("Is anyone there?")
    await expect(box).to_have_value("A person here")
    await box.press("Enter")
    await expect(log).to_contain_text("Written by admin.")
    await expect(box).to_have_value("")
    await until(lambda: chat.shown() == ["You said: Hello", "A person here"])

    await press(page, "Hand back")
    await expect(page.get_by_text("The agent answers here.")).to_be_visible()
    await chat.say("Thanks")
    await expect(log).to_contain_text("You said: Thanks")
    assert agent.texts == ["Hello", "Thanks"]
    history = " ".join(entry.text for entry in agent.requests[-1].history)
    assert "Is anyone there?" in history and "A person here" in history


async def test_the_trace_explains_and_fixes(page, hermit, chat, agent):
    await hermit.ok("PATCH", "/api/agents/bot", {"access": "private"})
    await chat.say("Let me in")
    trace = await open_last(page, hermit)
    await expect(trace).to_contain_text("The sender is not approved yet.")
    agent.will(Failed("Out of credit."))
    await press(trace, "Approve and answer")
    await expect(trace).to_contain_text("Out of credit.")
    await hermit.finished()
    await press(trace, "Retry")
    await until(lambda: chat.shown()[-1] == "You said: Let me in")
    await hermit.finished()

    chat.faults += [("send", NeedsSetup("The token was revoked.")) for _ in range(5)]
    await chat.say("Again")
    await expect(trace.get_by_role("link", name="Sign in again")).to_be_visible()
    await page.get_by_role("log").get_by_text("Let me in", exact=True).click()
    await expect(trace).to_contain_text("By admin.")


async def test_a_search_opens_an_old_message_in_its_place(page, hermit, chat, monkeypatch):
    monkeypatch.setattr(conversations, "TURNS_A_PAGE", 3)
    for text in ("one", "two", "a <b>needle</b>", "four", "five", "six", "seven"):
        await chat.say(text)
    await open_last(page, hermit, 7)
    await page.get_by_role("searchbox").fill("NEEDLE")
    await page.keyboard.press("Enter")
    await expect(page.locator(".thread mark")).to_have_text("needle")
    await page.locator(".thread").click()
    await expect(page.locator(".chosen .asked")).to_have_text("a <b>needle</b>")
    await page.get_by_role("link", name="Earlier messages").click()
    await expect(page.locator(".asked")).to_have_text(["one", "two", "a <b>needle</b>", "four"])
    await page.get_by_role("link", name="Latest messages").click()
    await expect(page.locator(".asked")).to_have_text(["five", "six", "seven"])


async def test_files_cannot_run_as_our_pages_and_others_see_nothing(hermit, chat, agent):
    agent.will(File("a\r\n.svg", "image/svg+xml", b"<svg/>"), File("b.png", "image/png", b"png"))
    await chat.say("Confidential")
    [turn] = await hermit.finished()
    await until(Entry.objects.exists)
    await hermit.add_agent("other")
    files, chat_path = f"/turns/{turn['id']}/files", f"/conversations/{turn['conversationId']}"

    viewer = cookies_of(operator("viewer", bot="viewer"))
    async with aiohttp.ClientSession(hermit.url, cookies=viewer) as http:
        drawing, picture = await http.get(f"{files}/0"), await http.get(f"{files}/1")
        assert (drawing.content_type, await drawing.read()) == (
            "application/octet-stream",
            b"<svg/>",
        )
        assert drawing.headers["Content-Disposition"].startswith("attachment")
        assert picture.content_type == "image/png"
        assert picture.headers["X-Content-Type-Options"] == "nosniff"
        assert "sandbox" in picture.headers["Content-Security-Policy"]
        assert (await http.get(f"{files}/2")).status == 404
        assert "Take over" not in await (await http.get(chat_path)).text()

    outsider = cookies_of(operator("outsider", other="owner"))
    async with aiohttp.ClientSession(hermit.url, cookies=outsider) as http:
        for path in (f"{files}/1", chat_path, "/conversations?agent=bot"):
            assert (await http.get(path)).status == 404
        for query in ("", "q=said", "status=answered", f"channel={turn['channelId']}&q=said"):
            assert "Ann" not in await (await http.get(f"/conversations?{query}")).text()
        assert "Ann" not in await (await http.get("/people")).text()


async def test_odd_addresses_are_answered_without_an_error(hermit):
    huge = "9" * 30
    queries = ["before=x", "before=nan_1", f"before=1_{huge}", f"older={huge}", "since=-1"]
    queries += ["q=%00", "q=%25", "channel=%00", "agent=%00", "status=odd", "after=%00", "period=1"]
    paths = [f"{p}?{q}" for p in ("/", "/people", "/conversations", "/agents") for q in queries]
    paths += [f"/conversations/{huge}", f"/turns/{huge}/files/0", "/agents/%00"]
    async with aiohttp.ClientSession(hermit.url, cookies=cookies_of(operator())) as http:
        for path in paths:
            async with http.get(path) as response:
                assert response.status in (200, 400, 404), path


async def test_more_rows_take_no_more_queries(hermit, chat, agent):
    client, counts, said = Client(), [], 0
    client.cookies.load(cookies_of(operator()))
    for size in (1, 3):
        for number in range(size):
            await hermit.add_channel("chat", {"token": f"bot-{size}-{number}:secret"})
            for user in ("ann", "bob"):
                agent.will(Failed("Down."))
                await chat.say("Hello", user=user, chat="one")
            turn = (await hermit.finished(said := said + 2))[-1]
        await until(lambda: Entry.objects.filter(status="failed").count() == Turn.objects.count())
        pages = ["/", "/agents", "/agents/bot", "/people", "/conversations?q=hello"]
        with CaptureQueriesContext(connection) as queries:
            for path in (*pages, f"/conversations/{turn['conversationId']}"):
                assert client.get(path).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1] > 6


async def test_joined_messages_come_before_their_answer_and_share_its_retry(
    page, hermit, chat, agent
):
    await hermit.ok("PATCH", "/api/agents/bot", {"joinMessages": True})
    gate = agent.will_pause("", "Done")
    agent.will(Failed("No."))
    for text in ("First", "Second", "Third"):
        await chat.say(text)
    gate.set()
    trace = await open_last(page, hermit, 3)
    await expect(trace).to_contain_text("That turn ended as failed.")
    await press(trace, "Retry")
    await expect(page.get_by_role("log").locator(".bubble")).to_have_text(
        ["First", "Done", "Second", "Third", "You said: Second Third"], use_inner_text=True
    )
    await expect(page.locator(".joined .outcome")).to_have_text("Joined")
    await expect(page.locator(".thread .status")).to_have_count(0)
