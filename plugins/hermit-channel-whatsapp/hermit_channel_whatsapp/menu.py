"""The number's commands. There is one list, in one language, and it is set whole."""

from collections.abc import Sequence

from hermit.sdk import Command

from .api import Api

MOST = 30
_FIELD = "conversational_automation"


async def set_commands(api: Api, commands: Sequence[Command]) -> None:
    automation = (await api.about(_FIELD)).get(_FIELD) or {}
    present = {c["command_name"]: c["command_description"] for c in automation.get("commands", ())}
    wanted = present | {
        each.name: each.description
        for each in commands
        if each.name not in present or each.wrote(present[each.name])
    }
    listed = [{"command_name": name, "command_description": text} for name, text in wanted.items()]
    if listed[:MOST] != automation.get("commands"):
        # Meta does not say whether what is left out stays.
        kept = {
            key: automation[key]
            for key in ("prompts", "enable_welcome_message")
            if key in automation
        }
        await api.call("POST", f"{api.number}/{_FIELD}", json=kept | {"commands": listed[:MOST]})
