from hermit_channel_whatsapp import manifest

from hermit.sdk.testing import until


async def test_commands_join_what_the_owner_has_set(eager_menus, hermit, meta, register):
    theirs = [{"command_name": name, "command_description": "Theirs"} for name in ("buy", "help")]
    meta.automation = {"prompts": ["Opening hours?"], "commands": theirs, "id": "1"}
    register(manifest)
    await hermit.add_agent(language="es")
    await hermit.add_channel("whatsapp", meta.config())
    await until(lambda: meta.automation["commands"] != theirs)
    assert meta.automation == {
        "prompts": ["Opening hours?"],
        "commands": [
            *theirs,
            {"command_name": "new", "command_description": "Iniciar una nueva conversación"},
            {"command_name": "stop", "command_description": "Detener la respuesta en curso"},
        ],
    }
