"""Registers the slash commands one by one, since the bulk call would delete all the others."""

from collections.abc import Mapping, Sequence

from channel_plugins.discord.api import Api, Json
from hermit.sdk import ChannelContext, Command

_ROUTE = "/applications/{}/commands"
_SLASH, _TEXT, _FILE = 1, 3, 11
_ASK = "Ask the assistant"
_LOCALES = (
    "bg cs da de el en-GB en-US es-419 es-ES fi fr hi hr hu id it ja ko lt nl no pl pt-BR ro ru "
    "sv-SE th tr uk vi zh-CN zh-TW"
)


async def set_commands(ctx: ChannelContext, api: Api, commands: Sequence[Command]) -> None:
    application = (await api.call("GET", "/applications/@me"))["id"]
    listed = await api.call("GET", _ROUTE, application, params={"with_localizations": "true"})
    present = {each["name"]: each for each in listed if each.get("type", _SLASH) == _SLASH}
    languages = commands[0].translations

    def described(english: str) -> Json:
        translations = {language: ctx.translate(english, language) for language in languages}
        return _description(ctx.translate(english), translations)

    options = [
        {"type": _TEXT, "name": "message", "required": True, **described("What to ask")},
        {"type": _FILE, "name": "file", **described("A file to go with it")},
    ]
    ask = {"name": "ask", "options": options, **described(_ASK)}
    wanted = [
        {"name": each.name, **_description(each.description, each.translations)}
        for each in commands
        if each.name not in present or each.wrote(present[each.name]["description"])
    ]
    # Whatever its words are by now, Hermit's /ask is known by its fields.
    if _fields(present.get("ask", ask)) == _fields(ask):
        wanted.append(ask)
    for command in wanted:
        if _words(command) != _words(present.get(command["name"], {})):
            await api.call("POST", _ROUTE, application, json=command)


def _description(usual: str, translations: Mapping[str, str]) -> Json:
    localized = {
        locale: text for locale in _LOCALES.split() if (text := translations.get(locale[:2]))
    }
    return {"description": usual, "description_localizations": localized}


def _fields(command: Json) -> list[tuple[str, int]]:
    return [(option["name"], option["type"]) for option in command.get("options") or ()]


def _words(command: Json) -> list[object]:
    parts = [command, *(command.get("options") or ())]
    return [
        (part.get("description"), part.get("description_localizations") or {}) for part in parts
    ]
