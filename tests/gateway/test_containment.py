"""Whatever a plugin raises, its channel shows the error and all else serves."""

import asyncio

import pytest

from hermit.sdk import Attachment, Response
from hermit.sdk.testing import until

PLUGIN = """
import asyncio
import sys

from hermit.sdk import Account, ChannelHandle, ChannelManifest, together


async def leave():
    sys.exit(3)


async def verify(config, http):
    if config["where"] == "verify":
        sys.exit(3)
    return Account(config["where"])


async def start(config, ctx):
    async def connect(ready):
        ready()
        asyncio.get_running_loop().call_soon(sys.exit)
        await together(leave(), asyncio.Event().wait())

    if config["where"] == "start":
        sys.exit(3)
    return ChannelHandle(connect=connect, stop=leave)


manifest = ChannelManifest(
    manifest_version=1, key="exit", namespace="exit", display_name="X", start=start, verify=verify
)
"""


async def test_an_exit_in_a_plugin_never_ends_the_process(process):
    (process.home / "channels").mkdir()
    (process.home / "channels/exit.py").write_text(PLUGIN)
    await process.start()
    await process.add_agent(backend="echo")
    body = {"channelType": "exit", "config": {"where": "verify"}}
    refused = await process.call("POST", "/api/agents/bot/channels", body)
    assert refused.status == 400 and "SystemExit: 3" in refused.body["error"]["message"]
    starting = await process.add_channel("exit", {"where": "start"}, status="error")
    connecting = await process.add_channel("exit", {"where": "a task"}, status="retrying")
    assert starting["error"] == connecting["error"] == "The plugin raised SystemExit: 3."

    await process.stop()
    await process.start()
    await process.ok("POST", "/api/agents/bot/channels", {"namespace": "slot"})
    url = "/api/agents/bot/sessions/slot:1/messages?wait=true"
    assert (await process.ok("POST", url, {"text": "Hi"}))["status"] == "answered"


async def raise_cancelled(*arguments):
    raise asyncio.CancelledError


async def cancel_itself(*arguments):
    asyncio.current_task().cancel()
    await asyncio.Future()


@pytest.mark.parametrize("stray", [raise_cancelled, cancel_itself])
async def test_a_stray_cancellation_shows_and_reconnects(stray, hermit, chat):
    mended = False

    async def connect(ready):
        ready()
        await (chat.connect(ready) if mended else stray())

    chat.options["connect"] = connect
    await hermit.add_agent()
    channel = await hermit.add_channel("chat", status="retrying")
    assert channel["error"] == "The plugin raised CancelledError."
    mended = True
    await until(lambda: chat.connections)
    await hermit.channel_becomes(channel, "connected")


async def test_one_in_a_send_fails_that_turn_alone(hermit, chat):
    async def send(message):
        return await (raise_cancelled() if "one" in message.text else chat.send(message))

    chat.options["send"] = send
    await hermit.add_agent()
    await hermit.add_channel("chat")
    await chat.say("one")
    await chat.say("two")
    first, second = await hermit.finished(2)
    assert first["status"] == "failed" and "CancelledError" in first["reason"]
    assert second["status"] == "answered"


async def test_one_in_a_download_a_route_or_a_check_is_an_ordinary_error(hermit, chat, agent):
    async def download(attachment):
        yield b"half"
        await raise_cancelled()

    async def route(request):
        return Response.text(await raise_cancelled())

    chat.options = {"download": download, "check": raise_cancelled, "routes": {"/in": route}}
    await hermit.add_agent()
    channel = await hermit.add_channel("chat")
    await chat.say("Look", attachments=(Attachment(ref={}, name="a.png"),))
    assert [turn["status"] for turn in await hermit.finished()] == ["answered"]
    assert "not readable here: the file a.png" in agent.texts[0]
    assert (await hermit.call("POST", channel["webhookUrl"])).body == "The channel failed."
    assert "raised CancelledError" in str(await hermit.ok("POST", f"{hermit.path(channel)}/check"))
