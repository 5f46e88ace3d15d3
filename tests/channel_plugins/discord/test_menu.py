from hermit.sdk import Command
from hermit.sdk.testing import until

COMMANDS = [Command("new", "Anew", {"pt": "Novo", "ar": "جديد"}), Command("help", "Help")]


async def test_commands_are_localised_and_answered(eager_menus, hermit, discord, connect):
    await connect()
    await until(lambda: discord.commands.keys() == {"ask", "new", "stop", "help"})
    assert discord.commands["new"]["description_localizations"]["zh-CN"] == "开始新对话"
    message, _ = discord.commands["ask"]["options"]
    assert message["description_localizations"]["de"] == "Ihre Frage"
    discord.dispatch("INTERACTION_CREATE", discord.command("help") | {"locale": "pt-BR"})
    await hermit.finished()
    [answer] = discord.sent()
    assert answer["type"] == 20 and answer["content"].startswith("Olá!")


async def test_the_owners_commands_are_left_alone(discord, channel):
    theirs = {name: {"name": name, "description": "Theirs"} for name in ("help", "ask", "roll")}
    discord.commands |= theirs
    await channel.handle.set_commands(COMMANDS)
    assert discord.commands.pop("new")["description_localizations"] == {"pt-BR": "Novo"}
    assert discord.commands == theirs


async def test_only_what_differs_is_written(discord, channel):
    await channel.handle.set_commands(COMMANDS)
    discord.calls.clear()
    await channel.handle.set_commands(
        [COMMANDS[0], Command("help", "Aid", {}, frozenset({"Help"}))]
    )
    assert [body["name"] for name, body in discord.calls if name == "register"] == ["help"]
