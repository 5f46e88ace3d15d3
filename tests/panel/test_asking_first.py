"""Actions that lift a block or drop replies ask first, and until then change nothing."""

import re
from dataclasses import replace

import pytest
from playwright.async_api import expect

from agents.models import Channel, Sender, Turn
from hermit.accounts.models import AuditEvent
from hermit.sdk import Group, NeedsSetup
from tests.support.browser import accessible, press
from tests.support.guided import PASSWORD, Guided

TEAM = Group("g", "Team")


def statuses():
    return dict(Sender.objects.values_list("channel_user_id", "status"))


def everything():
    return [list(model.objects.order_by("id").values()) for model in (Sender, Turn, AuditEvent)]


def bot():
    return Channel.objects.get(channel_type="chat").account_id


async def asked(page, words):
    await expect(page.get_by_role("dialog")).to_contain_text(words)


async def answer(page, verb):
    await press(page.get_by_role("dialog"), verb)


async def without_live_updates(page):
    await page.add_init_script("window.fetch = () => new Promise(() => {})")


@pytest.fixture
async def stranger(hermit, chat):
    """The turn of Bob, who is not approved and has mentioned the bot in a group."""
    await hermit.add_agent(access="private")
    await hermit.add_channel("chat")
    await chat.say("Hello", user="bob", group=TEAM, mentioned=True)
    return (await hermit.finished())[0]


def approval(turn):
    return f"/api/agents/bot/turns/{turn['id']}/approve"


@pytest.mark.parametrize(
    ("blocked", "words"),
    [
        (["g"], "The group Team is blocked."),
        (["bob"], "Bob is blocked."),
        (["bob", "g"], "Bob and the group Team are blocked."),
    ],
)
async def test_approving_past_a_block_over_rest(hermit, agent, stranger, blocked, words):
    for user_id in blocked:
        await hermit.set_sender(user_id, "blocked")
    before = everything()
    refused = await hermit.call("POST", approval(stranger))
    assert everything() == before
    assert refused.status == 409
    assert words in (message := refused.body["error"]["message"]) and "?confirm=true" in message

    await hermit.ok("POST", f"{approval(stranger)}?confirm=true")
    assert (await hermit.finished())[0]["status"] == "answered"
    assert statuses() == {"bob": "allowed", "g": "pending"}


async def test_a_message_that_cannot_be_answered_approves_nobody(hermit, chat, stranger):
    await hermit.set_sender("g")
    await chat.say("Answered, since the group is approved", user="bob", group=TEAM, mentioned=True)
    answered = (await hermit.finished(2))[1]
    [row] = await hermit.ok("GET", "/api/agents/bot/channels")
    await hermit.change_channel(row, config={"token": "second-bot:secret"})
    before = everything()
    for turn in (answered, stranger):
        assert (await hermit.call("POST", f"{approval(turn)}?confirm=true")).status == 409
        assert everything() == before


async def test_approve_and_answer_asks_about_the_groups_block(page, hermit, stranger):
    await hermit.set_sender("g", "blocked")
    await page.goto(f"/conversations/{stranger['conversationId']}")
    async with page.expect_response("**/approve"):
        await press(page, "Approve and answer")
    assert statuses() == {"bob": "pending", "g": "blocked"}
    await asked(page, "The group Team is blocked. Lift the block and approve Bob?")
    await accessible(page)
    await answer(page, "Cancel")
    await press(page, "Approve and answer")
    await answer(page, "Unblock and approve")
    await expect(page.get_by_role("status")).to_contain_text("Bob is approved.")
    assert (await hermit.finished())[0]["status"] == "answered"


@pytest.mark.parametrize("path", ["/people?q=bob", "/agents/bot/channels/{channelId}/ready"])
async def test_approve_on_a_page_that_has_not_seen_the_block(page, hermit, stranger, path):
    await without_live_updates(page)
    await page.goto(path.format(**stranger))
    await hermit.set_sender("bob", "blocked")
    async with page.expect_response(re.compile("/allowed|/approve/")):
        await press(page, "Approve")
    assert statuses()["bob"] == "blocked"
    await asked(page, "Bob is blocked.")
    await answer(page, "Unblock and approve")
    await expect(page.locator("#toasts")).to_contain_text(re.compile("approved", re.IGNORECASE))
    assert statuses()["bob"] == "allowed"


async def test_unblock_on_a_stale_page_takes_no_approval_back(page, hermit, stranger):
    await hermit.set_sender("bob", "blocked")
    await without_live_updates(page)
    await page.goto("/people?q=bob")
    await hermit.set_sender("bob", "allowed")
    await press(page, "Unblock")
    await expect(page.get_by_role("status")).to_contain_text("Bob is no longer blocked.")
    assert statuses()["bob"] == "allowed"


@pytest.fixture
async def signed_out(hermit, chat, register):
    """A channel of @first-bot, with two replies that wait for new credentials."""

    async def start(config, ctx):
        async def refuse(*arguments):
            raise NeedsSetup("The session has ended.")

        handle = await chat.manifest.start(config, ctx)
        return replace(handle, send=refuse) if config.token == "first-bot:secret" else handle

    register(replace(chat.manifest, setup=Guided(), start=start))
    await hermit.add_agent()
    row = await hermit.add_channel("chat")
    await chat.say("One")
    await hermit.ok("POST", f"{hermit.path(row)}/messages", {"to": "ann", "text": "Two"})
    return row


async def outcomes(hermit):
    return [turn["status"] for turn in await hermit.finished(2)]


async def test_another_bot_over_rest(hermit, signed_out):
    path, body = hermit.path(signed_out), {"label": "New", "config": {"token": "second-bot:x"}}
    refused = await hermit.call("PATCH", path, body)
    assert refused.status == 409
    for words in ("@first-bot", "@second-bot", "2 waiting replies", "?confirm=true"):
        assert words in refused.body["error"]["message"]
    assert (bot(), (await hermit.ok("GET", path))["label"]) == ("first-bot", "Chat")
    await hermit.ok("PATCH", f"{path}?confirm=true", body)
    assert await outcomes(hermit) == ["expired"] * 2


async def test_nothing_is_asked_where_nothing_is_dropped(hermit, signed_out):
    await hermit.change_channel(signed_out, config={"token": "first-bot:renewed"})
    assert await outcomes(hermit) == ["answered"] * 2
    await hermit.change_channel(signed_out, config={"token": "second-bot:x"})
    assert bot() == "second-bot"


async def test_another_bot_in_the_form(page, hermit, signed_out):
    await page.goto(f"/agents/bot/channels/{signed_out['id']}/edit?by=hand")
    await page.get_by_label("Token").fill("second-bot:x")
    async with page.expect_response("**/edit"):
        await press(page, "Save")
    assert bot() == "first-bot"
    await asked(page, "from @first-bot to another bot, @second-bot. That drops 2 waiting replies")
    await answer(page, "Cancel")
    await expect(page.get_by_label("Token")).to_have_value("second-bot:x")
    await press(page, "Save")
    await answer(page, "Change the bot")
    await expect(page.get_by_text("Saved.")).to_be_visible()
    assert bot() == "second-bot"


async def test_another_bot_in_the_wizard(page, hermit, signed_out):
    await page.goto(f"/agents/bot/channels/{signed_out['id']}/edit?by=setup")
    await press(page, "Sign in again")
    await page.get_by_label("Greeting").fill("Ahoy")
    await press(page, "Continue")
    await page.get_by_label("Password").fill(PASSWORD)
    async with page.expect_response("**/poll?*"):
        await press(page, "Continue")
    assert bot() == "first-bot"
    await page.reload()
    await expect(page.get_by_role("alert")).to_contain_text("@guided-bot. That drops 2 waiting")
    await accessible(page)
    await press(page, "Change the bot")
    await expect(page.get_by_text("Saved.")).to_be_visible()
    assert bot() == "guided-bot"


@pytest.mark.parametrize(
    ("path", "button"), [("/agents/bot", "Delete Chat"), ("/agents/bot/edit", "Delete agent")]
)
async def test_deleting_counts_the_waiting_replies(page, signed_out, path, button):
    await page.goto(path)
    await press(page, button)
    await asked(page, "That drops 2 waiting replies.")
    await answer(page, "Delete")
    await expect(page.locator("#toasts")).to_contain_text("is deleted.")
    assert not Channel.objects.filter(channel_type="chat").exists()


async def test_switching_off_says_how_long_replies_can_wait(page, signed_out):
    await page.goto("/agents/bot")
    async with page.expect_response("**/switch"):
        await page.get_by_role("switch").click()
    assert Channel.objects.get(channel_type="chat").enabled
    await asked(page, "holds back 2 waiting replies")
    await answer(page, "Switch off")
    await expect(page.get_by_role("switch")).to_have_attribute("aria-checked", "false")
