import pytest

from channel_plugins.telegram import manifest
from hermit.sdk import Command
from hermit.sdk.testing import Harness, until
from tests.fakes.telegram import GROUP

COMMANDS = [
    Command("new", "Anew", {"de": "Neu", "fr": "Nouveau", "ckb": "نوێ"}, frozenset({"Old"})),
    Command("help", "Help", {"de": "Hilfe", "fr": "Aide", "ckb": "یارمەتی"}),
]


@pytest.fixture
async def set_menu(telegram):
    async with Harness(manifest, telegram.config()) as channel:
        yield lambda: channel.handle.set_commands(COMMANDS)


def listed(**descriptions):
    return [{"command": name, "description": text} for name, text in descriptions.items()]


async def test_each_language_has_its_menu_and_its_commands_work(
    eager_menus, hermit, telegram, agent, connect
):
    await connect()
    await until(lambda: "es" in telegram.commands)
    assert list(telegram.menu()) == ["new", "stop", "help"]
    assert "en" not in telegram.commands, "It would only hide what the owner adds later."
    assert telegram.menu("de")["new"] == "Ein neues Gespräch beginnen"
    telegram.say("/help@other_bot", chat=GROUP)
    telegram.say("/help@hermit_test_bot", chat=GROUP)
    await hermit.finished()
    [greeting] = telegram.shown(GROUP)
    assert greeting.startswith("Hello!") and not agent.requests


async def test_the_owners_commands_stay_in_view_in_every_language(telegram, set_menu):
    await set_menu()
    telegram.commands[""] = listed(order="Track an order", help="Call us", new="Old")
    telegram.commands["fr"] += listed(suivi="Suivre")
    await set_menu()
    assert telegram.menu() == {"order": "Track an order", "help": "Call us", "new": "Anew"}
    assert telegram.menu("de") == telegram.menu()
    assert telegram.menu("fr") == {"suivi": "Suivre", "new": "Nouveau", "help": "Aide"}


async def test_a_menu_that_is_right_or_full_is_not_written(telegram, set_menu):
    await set_menu()
    telegram.calls.clear()
    await set_menu()
    telegram.commands = {"": listed(**{f"c{number}": "Theirs" for number in range(100)})}
    await set_menu()
    assert {call.method for call in telegram.calls} == {"getMyCommands"}


async def test_it_can_be_switched_off(telegram):
    async with Harness(manifest, telegram.config(command_menu=False)) as channel:
        assert channel.handle.set_commands is None
