"""Code that blocks, in a real process."""

import asyncio
import signal

from hermit.sdk.testing import until

PLUGIN = """
import asyncio
import os
import threading
import time

from hermit.sdk import ChannelHandle, ChannelManifest


async def start(config, ctx):
    async def connect(ready):
        ready()
        threading.Thread(target=time.sleep, args=[600]).start()
        asyncio.get_running_loop().run_in_executor(None, time.sleep, 600)
        while not os.path.exists(config["until"]): time.sleep(0.01)
        await asyncio.Event().wait()

    return ChannelHandle(connect=connect)


manifest = ChannelManifest(
    manifest_version=1, key="slow", namespace="slow", display_name="Slow", start=start
)
"""


async def test_a_plugin_that_blocks_is_named_and_its_threads_do_not_prevent_exit(process, tmp_path):
    (process.home / "channels").mkdir()
    (process.home / "channels/slow.py").write_text(PLUGIN)
    await process.start()
    await process.add_agent(backend="echo")
    adding = asyncio.create_task(process.add_channel("slow", {"until": str(tmp_path / "go")}))
    fault = "blocked every channel, in connect (slow.py, line 15)."
    await until(lambda: f"The plugin for slow {fault}" in process.output)
    (tmp_path / "go").touch()
    path = f"{process.path(await adding)}/notices"
    [notice] = await until(lambda: process.ok("GET", path))
    assert fault in notice["text"]

    await asyncio.wait_for(process.stop(signal.SIGINT), 30)
