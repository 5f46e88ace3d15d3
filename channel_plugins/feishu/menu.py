"""The app's slash commands. A chosen one arrives as an ordinary message."""

from collections.abc import Sequence

from channel_plugins.feishu.api import Api, path
from hermit.sdk import Command

_COMMANDS = "/application/v7/app_slash_commands"
_LOCALES = ("zh_cn", "en_us")


async def set_commands(api: Api, commands: Sequence[Command]) -> None:
    listed = await api.call("GET", _COMMANDS)
    present = {item["command"]: item for item in listed.get("items") or ()}
    for each in commands:
        i18n = {locale: each.translations.get(locale[:2], each.description) for locale in _LOCALES}
        body = {"description": {"default_value": each.description, "i18n": i18n}}
        if (item := present.get(each.name)) is None:
            await api.call("POST", _COMMANDS, json={"command": each.name, **body})
        elif each.wrote(item["description"]["default_value"]) and (
            item["description"] != body["description"]
        ):
            await api.call("PATCH", path(_COMMANDS + "/{}", item["command_id"]), json=body)
