"""The bot's list of commands. Telegram keeps one for each language, and sets each one whole."""

from collections.abc import Sequence

from hermit.sdk import Command

from .api import BotApi, Json

MOST = 100


async def set_commands(api: BotApi, commands: Sequence[Command]) -> None:
    owners_too = await _set_list(api, commands, "", needed=True)
    for language in commands[0].translations:
        if len(language) == 2:  # Telegram takes no other codes.
            # A language's list hides the general one, and would hide the owner's commands with it.
            differs = any(each.translations[language] != each.description for each in commands)
            await _set_list(api, commands, language, needed=differs and not owners_too)


async def _set_list(api: BotApi, commands: Sequence[Command], language: str, needed: bool) -> bool:
    """Gives whether the owner has commands in it."""
    scope = {"language_code": language} if language else {}
    present: list[Json] = await api.call("getMyCommands", scope)
    owners = [
        entry
        for entry in present
        if not any(c.name == entry["command"] and c.wrote(entry["description"]) for c in commands)
    ]
    taken = {entry["command"] for entry in owners}
    ours = [
        {"command": each.name, "description": each.translations.get(language, each.description)}
        for each in commands
        if each.name not in taken and (needed or owners)
    ]
    if (wanted := (owners + ours)[:MOST]) != present:
        if wanted:
            await api.call("setMyCommands", scope | {"commands": wanted})
        else:
            await api.call("deleteMyCommands", scope)
    return bool(owners)
