from dataclasses import replace

from hermit.sdk import Account, Current


async def test_verify_is_told_what_the_channel_is_running_as(hermit, chat, register):
    told = []

    async def verify(config, http, current):
        told.append(current)
        return Account("B1", "Bot")

    register(replace(chat.manifest, verify=verify))
    await hermit.add_agent()
    channel = await hermit.add_channel("chat", {"token": "bot:first"})
    await hermit.change_channel(channel, config={"token": "bot:second"})
    await hermit.ok("PATCH", hermit.path(channel), {"enabled": False})
    await hermit.ok("PATCH", hermit.path(channel), {"config": {"token": "bot:third"}})

    new, running, off = told
    assert new is off is None
    assert running == Current(Account("B1", "Bot"), chat.manifest.config_model(token="bot:first"))
