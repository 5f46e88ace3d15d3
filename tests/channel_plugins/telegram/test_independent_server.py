"""Against npm's telegram-test-api, a Bot API server that others wrote, and its own client."""

import asyncio
import json
from pathlib import Path

import pytest

from hermit.sdk.testing import until
from tests.support.ports import reserved_port
from tests.support.programs import program

PACKAGE = Path(__file__).parents[3] / ".venv/node/node_modules/telegram-test-api"
TOKEN = "666:independent"
SCRIPT = """
const [path, port, token] = process.argv.slice(1);
const server = new (require(path))({ host: "127.0.0.1", port: Number(port), storeTimeout: 600 });
server.start().then(async () => {
  const client = server.getClient(token);
  console.log("ready");
  for await (const line of require("readline").createInterface({ input: process.stdin })) {
    if (line) await client.sendMessage(client.makeMessage(line));
    console.log(JSON.stringify(server.storage.botMessages.map((sent) => sent.message.text)));
  }
  process.exit();
});
"""


class Server:
    def __init__(self, child, port):
        self.child, self.url = child, f"http://127.0.0.1:{port}"

    async def say(self, text):
        self.child.stdin.write(f"{text}\n".encode())
        return json.loads(await self.child.stdout.readline())

    async def shown(self):
        return await self.say("")


@pytest.fixture
async def server():
    if not PACKAGE.exists():
        pytest.skip("telegram-test-api is not installed in .venv/node")
    port, pipe = reserved_port(), asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        program("node"), "-e", SCRIPT, PACKAGE, str(port), TOKEN, stdin=pipe, stdout=pipe
    )
    try:
        assert await child.stdout.readline() == b"ready\n"
        yield Server(child, port)
    finally:
        child.stdin.close()
        await child.wait()


async def test_a_streamed_conversation(eager_previews, hermit, agent, server):
    await hermit.add_agent()
    await hermit.add_channel("telegram", {"bot_token": TOKEN, "api_base": server.url})
    gate = agent.will_pause("**One**", " & two")
    await server.say("Count")
    assert await until(server.shown) == ["<b>One</b>"]
    gate.set()
    await server.say("Thanks")
    assert [turn["status"] for turn in await hermit.finished(2)] == ["answered"] * 2
    assert await server.shown() == ["<b>One</b> &amp; two", "You said: Thanks"]
