"""The core's part in a platform's menu. Each channel's own is in its `test_menu.py`."""

import asyncio

import pytest

from hermit.gateway.channels import menus
from hermit.sdk import NeedsSetup, Refused, RetryLater
from hermit.sdk.testing import until


@pytest.fixture
def given(eager_menus, chat):
    """Each list that the plugin took."""
    lists = []

    async def set_commands(commands):
        await chat.called("set_commands", commands)
        lists.append({command.name: command for command in commands})

    chat.options["set_commands"] = set_commands
    return lists


async def test_the_menu_follows_the_agents_words(given, hermit, channel):
    await until(lambda: given)
    assert list(given[0]) == ["new", "stop", "help"]
    assert given[0]["new"].description == "Start a new conversation"
    assert given[0]["new"].translations["ja"] == "新しい会話を始める"
    for text in ("Vergiss es", "Von vorn"):
        change = {"language": "de", "notices": {"command_new": {"de": text, "nl": "Opnieuw"}}}
        await hermit.ok("PATCH", "/api/agents/bot", change)
        await until(lambda: given[-1]["new"].description == text)  # noqa: B023
    new = given[-1]["new"]
    assert new.translations["nl"] == "Opnieuw"
    assert new.wrote("Vergiss es") and not new.wrote("The owner's")


async def test_a_restart_calls_the_platform_only_on_another_day(given, hermit, chat, monkeypatch):
    looks, look = [], menus.Menu._bring_up_to_date

    async def counted(*arguments):
        await look(*arguments)
        looks.append(len(given))

    monkeypatch.setattr(menus.Menu, "_bring_up_to_date", counted)
    monkeypatch.setattr(menus, "DAY", 10**10)
    await hermit.add_agent()
    await hermit.add_channel("chat")
    for count, day in enumerate((10**10, 10**9), 1):
        await until(lambda: len(looks) == count)  # noqa: B023
        await hermit.stop()
        monkeypatch.setattr(menus, "DAY", day)
        await hermit.start()
    await until(lambda: looks == [1, 1, 2])


@pytest.mark.parametrize(
    "error", [Refused("No."), NeedsSetup("No."), KeyError("No."), SystemExit("No.")], ids=repr
)
async def test_a_failure_is_only_a_notice(eager_menus, hermit, chat, error):
    async def set_commands(commands):
        raise error

    chat.options["set_commands"] = set_commands
    await hermit.add_agent()
    channel = await hermit.add_channel("chat")
    [notice] = await hermit._first(f"{hermit.path(channel)}/notices", bool)
    assert notice["text"].startswith("The commands could not be put in the menu")
    await chat.say("Hi")
    await hermit.finished()
    assert chat.shown() == ["You said: Hi"]
    assert (await hermit.ok("GET", hermit.path(channel)))["runtimeStatus"] == "connected"


async def test_it_is_tried_again_and_holds_up_no_answer(given, hermit, chat):
    gate = asyncio.Event()
    chat.faults += [("set_commands", RetryLater("Later.")), ("set_commands", gate)]
    await hermit.add_agent()
    await hermit.add_channel("chat")
    await until(lambda: not chat.faults)
    await chat.say("Hi")
    await hermit.finished()
    assert (chat.shown(), given) == (["You said: Hi"], [])
    gate.set()
    await until(lambda: given)
