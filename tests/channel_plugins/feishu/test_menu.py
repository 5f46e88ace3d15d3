from hermit.sdk import Command
from hermit.sdk.testing import until


async def test_commands_are_registered_in_both_languages(eager_menus, feishu, connect):
    await connect()
    await until(lambda: list(feishu.commands) == ["new", "stop", "help"])
    assert feishu.commands["new"]["description"]["i18n"] == {
        "zh_cn": "开始新对话",
        "en_us": "Start a new conversation",
    }


async def test_only_hermits_own_are_changed(feishu, channel):
    await channel.handle.set_commands([Command("new", "Old"), Command("help", "Theirs")])
    commands = [Command("new", "Anew", earlier=frozenset({"Old"})), Command("help", "Help")]
    await channel.handle.set_commands(commands)
    await channel.handle.set_commands(commands)
    shown = {name: it["description"]["default_value"] for name, it in feishu.commands.items()}
    assert shown == {"new": "Anew", "help": "Theirs"}
    assert len(feishu.called("change_command")) == 1


async def test_an_app_without_the_permission_still_answers(eager_menus, hermit, feishu, connect):
    feishu.scopes.remove("application:app_slash_command:read")
    row = await connect()
    [notice] = await hermit._first(f"{hermit.path(row)}/notices", bool)
    assert "app_slash_command:read" in notice["text"] and "Add the permission" in notice["text"]
    await feishu.say("Hello")
    await hermit.finished()
    assert feishu.shown() == ["You said: Hello"]
