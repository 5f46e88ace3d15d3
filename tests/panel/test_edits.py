"""Forms that have been open while the same thing was changed somewhere else."""

import asyncio
from dataclasses import replace

import pytest
from playwright.async_api import expect
from pydantic import Field

from agents.models import Agent, Channel
from hermit.accounts import roles
from hermit.accounts.models import ApiKey, Operator
from hermit.sdk import Refused
from hermit.sdk.testing import until
from tests.support.browser import PASSWORD, accessible, operator, press
from tests.support.chat import ChatConfig
from tests.support.guided import Guided

CONFIG = {"base_url": "https://models.example/v1", "model": "one", "api_key": "sk-first-key"}


def field(page, name):
    return page.locator(f"[name='{name}']")


def channel(kind="chat"):
    return Channel.objects.get(channel_type=kind)


async def save(page):
    opened = page.url
    await press(page, "Save")
    await expect(page).not_to_have_url(opened)


async def conflict(page, words):
    await press(page, "Save")
    await expect(page.locator(".error").first).to_contain_text(words)
    await expect(page.get_by_text("Nothing was saved")).to_be_visible()


@pytest.fixture
async def elsewhere(hermit, page):
    """Opens the form of a public agent, and gives a way to change the agent behind its back."""
    await hermit.add_agent(backend="openai", config=CONFIG | {"instructions": "\nOne\r\ntwo "})
    await page.goto("/agents/bot/edit")
    return lambda **fields: hermit.ok("PATCH", "/api/agents/bot", fields)


async def test_an_agents_form_changes_only_what_was_edited(page, elsewhere):
    config = {"instructions": "New", "api_key": "sk-second-key", "keeps_history": True}
    await elsewhere(access="private", senderRateLimit=5, transcription={}, config=config)
    before = Agent.objects.get()
    await field(page, "config.model").fill("two")
    await save(page)
    after = Agent.objects.get()
    assert (after.access, after.sender_rate_limit) == ("private", 5)
    assert after.transcription == before.transcription is not None
    assert after.config == before.config | {"model": "two"}


async def test_a_mistake_does_not_turn_stale_values_into_edits(page, elsewhere):
    await elsewhere(access="private")
    await field(page, "config.base_url").fill("nowhere")
    await press(page, "Save")
    await expect(field(page, "config.base_url")).to_have_attribute("aria-invalid", "true")
    await expect(page.get_by_label("Approved people")).to_be_checked()
    await elsewhere(config={"model": "three"})
    await field(page, "config.base_url").fill(CONFIG["base_url"])
    await save(page)
    row = Agent.objects.get()
    assert (row.access, row.config["model"]) == ("private", "three")


async def test_getting_suggestions_does_not_either(page, hermit, model):
    await hermit.add_agent(backend="openai", config=model.config)
    await page.goto("/agents/bot/edit")
    await hermit.ok("PATCH", "/api/agents/bot", {"config": {"instructions": "Theirs"}})
    await field(page, "config.model").fill("mine")
    await press(page, "Get suggestions")
    await expect(page.locator("datalist option")).to_have_count(len(model.models))
    await save(page)
    config = Agent.objects.get().config
    assert (config["instructions"], config["model"]) == ("Theirs", "mine")


async def test_a_field_edited_in_both_places_is_a_conflict_that_keeps_the_text(page, elsewhere):
    await elsewhere(access="private", config={"model": "<b>theirs"})
    await field(page, "name").fill("Mine")
    await field(page, "config.model").fill("mine")
    await conflict(page, "changed to “<b>theirs”")
    assert Agent.objects.get().name == "bot"
    await expect(field(page, "config.model")).to_have_value("mine")
    await accessible(page)
    await save(page)
    row = Agent.objects.get()
    assert (row.name, row.access, row.config["model"]) == ("Mine", "private", "mine")


async def test_a_conflict_over_a_secret_shows_neither_stored_one(page, elsewhere):
    await elsewhere(config={"api_key": "sk-second-key"})
    await field(page, "config.api_key").fill("")
    await conflict(page, "This was changed after")
    assert "sk-first" not in (html := await page.content()) and "sk-second" not in html
    assert Agent.objects.get().config["api_key"] == "sk-second-key"


async def test_another_backend_chosen_elsewhere_stays(page, elsewhere):
    await elsewhere(backend="echo")
    await field(page, "name").fill("Mine")
    await save(page)
    assert Agent.objects.values_list("name", "backend").get() == ("Mine", "echo")


async def test_editing_a_backend_that_was_replaced_is_a_conflict(page, elsewhere):
    await elsewhere(backend="echo")
    await field(page, "config.model").fill("mine")
    await conflict(page, "changed to “Echo”")
    assert Agent.objects.get().backend == "echo"
    await expect(field(page, "config.api_key")).to_have_value("")
    await save(page)
    config = Agent.objects.get().config
    assert (config["base_url"], config["model"]) == (CONFIG["base_url"], "mine")


async def test_voice_notes_switched_off_elsewhere_stay_off(page, elsewhere):
    await elsewhere(transcription={})
    await page.reload()
    await elsewhere(transcription=None)
    await field(page, "transcription.model").fill("mine")
    await conflict(page, "switched off")
    assert Agent.objects.get().transcription is None


async def test_a_channels_form_changes_only_what_was_edited(page, hermit, chat):
    await hermit.add_agent()
    row = await hermit.add_channel("chat", {"greeting": "Ahoy"})
    await page.goto(f"/agents/bot/channels/{row['id']}/edit")
    await hermit.change_channel(row, label="Theirs", config={"greeting": "Hello"})
    await page.get_by_label("Token").fill("first-bot:renewed")
    await save(page)
    saved = channel()
    assert (saved.label, saved.config["greeting"]) == ("Theirs", "Hello")
    assert saved.config["token"] == "first-bot:renewed"


async def test_a_json_form_does_not_remove_what_was_added(page, hermit, chat, register):
    register(replace(chat.manifest, config_model=None, verify=None))
    await hermit.add_agent()
    row = await hermit.add_channel("chat", {"key": "hidden"})
    await page.goto(f"/agents/bot/channels/{row['id']}/edit")
    await hermit.change_channel(row, config={"more": "hidden too"})
    await page.get_by_label("Name").fill("Mine")
    await save(page)
    assert (channel().label, channel().config) == ("Mine", {"key": "hidden", "more": "hidden too"})


async def test_an_owner_leaves_locked_switches_as_they_are(browse, hermit, chat, register):
    class Guarded(ChatConfig):
        tls: bool = Field(True, json_schema_extra={"x-address": True})

    register(replace(chat.manifest, config_model=Guarded))
    await hermit.add_agent()
    row = await hermit.add_channel("chat")
    page = await browse(hermit.url, operator("olive", bot="owner"))
    await page.goto(f"/agents/bot/channels/{row['id']}/edit")
    await expect(page.get_by_label("Tls")).to_be_disabled()
    await page.get_by_label("Greeting").fill("Ahoy")
    await save(page)
    assert (channel().config["tls"], channel().config["greeting"]) == (True, "Ahoy")


async def test_renaming_a_slot(page, hermit):
    await hermit.add_agent()
    row = await hermit.ok("POST", "/api/agents/bot/channels", {"namespace": "sms"})
    await page.goto(f"/agents/bot/channels/{row['id']}/edit")
    await hermit.change_channel(row, label="Theirs")
    await page.get_by_label("Name").fill("Mine")
    await conflict(page, "changed to “Theirs”")
    await save(page)
    assert channel("external").label == "Mine"


async def test_renaming_does_not_ask_the_platform(page, hermit, chat, register):
    async def failing(config, http):
        raise Refused("The platform is failing.")

    await hermit.add_agent()
    row = await hermit.add_channel("chat")
    register(replace(chat.manifest, verify=failing))
    await page.goto(f"/agents/bot/channels/{row['id']}/edit")
    await page.get_by_label("Name").fill("Mine")
    await save(page)
    assert channel().label == "Mine"


async def test_signing_in_again_keeps_a_setting_changed_meanwhile(page, hermit, chat, register):
    register(replace(chat.manifest, setup=(guided := Guided())))
    await hermit.add_agent()
    row = await hermit.add_channel("chat", {"greeting": "Ahoy"})
    await page.goto(f"/agents/bot/channels/{row['id']}/edit?by=setup")
    await press(page, "Sign in again")
    await page.get_by_label("Sign in with").select_option("device")
    await hermit.change_channel(row, config={"greeting": "Theirs"})
    guided.approved = True
    await press(page, "Continue")
    await expect(page.get_by_role("heading", level=1)).to_contain_text("is set up")
    assert (channel().config["token"], channel().config["greeting"]) == (guided.token, "Theirs")


@pytest.mark.parametrize(
    ("meanwhile", "status", "label", "greeting"),
    [
        ({"label": "Theirs"}, 200, "Theirs", "Slow"),
        ({"config": {"token": "first-bot:renewed"}}, 409, "Chat", ""),
    ],
)
async def test_a_change_made_while_credentials_are_tried_is_not_undone(
    hermit, chat, register, meanwhile, status, label, greeting
):
    gate, tried = asyncio.Event(), []

    async def verify(config, http):
        if config.greeting == "Slow":
            tried.append(config)
            await gate.wait()
        return await chat.manifest.verify(config, http)

    register(replace(chat.manifest, verify=verify))
    await hermit.add_agent()
    row = await hermit.add_channel("chat")
    body = {"config": {"greeting": "Slow"}}
    slow = asyncio.ensure_future(hermit.call("PATCH", hermit.path(row), body))
    await until(lambda: tried)
    await hermit.change_channel(row, **meanwhile)
    gate.set()
    assert (await slow).status == status
    assert (channel().label, channel().config["greeting"]) == (label, greeting)


def access_of(name):
    row = Operator.objects.get(username=name)
    return "admin" if row.is_admin else roles.of(row)


@pytest.fixture
async def opened(hermit, page):
    """Opens a new operator's form, and gives a way to change them behind its back."""
    for name in ("bot", "other"):
        await hermit.add_agent(name)

    async def open_form(**given):
        row = operator("olive", **given)
        await page.goto(f"/settings/operators/{row.id}")
        return lambda **fields: hermit.ok("PATCH", f"/api/operators/{row.id}", fields)

    return open_form


async def test_a_demoted_admin_stays_demoted(page, opened):
    await (await opened())(isAdmin=False, roles={"bot": "viewer"})
    await page.get_by_label("New password").fill(f"another {PASSWORD}")
    await save(page)
    assert access_of("olive") == {"bot": "viewer"}
    assert Operator.objects.get(username="olive").check_password(f"another {PASSWORD}")


async def test_a_role_taken_away_elsewhere_does_not_come_back(page, opened):
    await (await opened(bot="owner"))(roles={})
    await page.get_by_label("Viewer of other").check()
    await save(page)
    assert access_of("olive") == {"other": "viewer"}


async def test_roles_for_someone_who_became_an_admin_are_a_conflict(page, opened):
    await (await opened(bot="owner"))(isAdmin=True)
    await page.get_by_label("Viewer of other").check()
    await conflict(page, "changed to “Admin”")
    assert access_of("olive") == "admin"
    await accessible(page)
    await save(page)
    assert access_of("olive") == {"bot": "owner", "other": "viewer"}


async def test_an_operator_has_one_role_on_an_agent(page, opened):
    await opened(bot="owner", other="owner")
    await page.get_by_label("Viewer of bot").check()
    await save(page)
    assert access_of("olive") == {"bot": "viewer", "other": "owner"}
    await page.get_by_role("link", name="Edit olive").click()
    await page.get_by_label("No access to other").check()
    await save(page)
    assert access_of("olive") == {"bot": "viewer"}


async def test_a_key_has_one_role_on_an_agent(page, opened):
    await page.goto("/settings/keys/new")
    await page.get_by_label("Name").fill("Reader")
    await page.get_by_label("Owner of bot").check()
    await page.get_by_label("Viewer of bot").check()
    await press(page, "Create key")
    await expect(page.locator("#token")).to_be_visible()
    assert roles.of(ApiKey.objects.get()) == {"bot": "viewer"}


@pytest.mark.parametrize(
    "access",
    [
        '"roles": {"bot": "viewer", "bot": "owner"}',
        '"roles": {"bot": "viewer"}, "roles": {"bot": "owner"}',
    ],
)
async def test_rest_refuses_two_roles_on_one_agent(hermit, access):
    await hermit.add_agent()
    olive = operator("olive", bot="viewer")
    for method, path, rest in (
        ("PATCH", f"operators/{olive.id}", '"isAdmin": false'),
        ("POST", "operators", f'"username": "new", "password": "{PASSWORD}"'),
        ("POST", "api-keys", '"name": "new", "scope": "agents"'),
    ):
        answer = await hermit.call(method, f"/api/{path}", data=f"{{{access}, {rest}}}")
        assert answer.status == 400 and "given twice" in answer.body["error"]["message"]
    assert access_of("olive") == {"bot": "viewer"}
    assert (Operator.objects.count(), ApiKey.objects.count()) == (1, 0)
