"""The examples in each release's docs run unchanged."""

import asyncio
import hashlib
import hmac
import json
import os
import re
import shutil
import sys
import zipfile
from asyncio.subprocess import PIPE, STDOUT
from contextlib import asynccontextmanager
from importlib import import_module

import pytest

from hermit.sdk import File
from tests.releases.world import HERE, RELEASES
from tests.sdk.examples import extract, importable
from tests.support.ports import reserved_port
from tests.support.programs import program


@pytest.fixture(scope="module", params=RELEASES)
def docs(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    with zipfile.ZipFile(HERE / request.param / "docs.zip") as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture
def guide(docs, tmp_path):
    with importable(extract(docs / "writing-a-channel.md", tmp_path)) as folder:
        yield folder


def blocks(page, language):
    return re.findall(rf"^```{language}\b.*?\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


@asynccontextmanager
async def running(*command, cwd=None, **env):
    child = await asyncio.create_subprocess_exec(
        *command, cwd=cwd, env=os.environ | env, stdin=PIPE, stdout=PIPE, stderr=STDOUT
    )
    try:
        yield child
    finally:
        if child.returncode is None:
            child.kill()
        await child.wait()


async def curl(page, hermit, **variables):
    [command] = [block for block in blocks(page, "sh") if block.startswith("curl")]
    program("curl")
    command = command.replace("http://127.0.0.1:8000", hermit.url)
    tokens = dict.fromkeys(("KEY", "TOKEN", "HERMIT_ADMIN_TOKEN"), hermit.token)
    script = f"exec 2>/dev/null; {command}"
    async with running("sh", "-c", script, HERMIT=hermit.url, **tokens, **variables) as child:
        return json.loads((await child.communicate())[0])


async def test_the_plugins_own_tests_pass(guide):
    async with running(sys.executable, "-m", "pytest", "-p", "no:django", cwd=guide) as child:
        output = (await child.communicate())[0].decode()
    assert child.returncode == 0 and "skipped" not in output, output


@pytest.mark.parametrize("mode", ["socket", "webhook"])
async def test_the_plugin_carries_text_and_files(mode, guide, hermit, agent, register):
    register(import_module("hermit_channel_acme").manifest)
    fakes = import_module("fake_acme")
    await hermit.add_agent()
    async with fakes.FakeAcme() as acme:
        config = {"token": "good", "api_base": acme.url, "mode": mode, "signing_secret": "s"}
        channel = await hermit.add_channel("acme", config)
        agent.will("**Here**", File("out.txt", "text/plain", b"out"))
        event = fakes.message(1, "Hi", files=[{"id": "F", "name": "a", "type": "image/png"}])
        if mode == "socket":
            acme.events.append(event)
        else:
            body = json.dumps(event).encode()
            headers = {"X-Acme-Signature": hmac.new(b"s", body, hashlib.sha256).hexdigest()}
            await hermit.ok("POST", channel["webhookUrl"], data=body, headers=headers)
        assert [turn["status"] for turn in await hermit.finished()] == ["answered"]
        text, file = acme.messages.values()
    assert agent.files == [("a", "image/png", b"contents of F")]
    assert re.search("<(b|strong)>Here</", text["text"]) and file["name"] == "out.txt"


async def test_single_file_plugins_and_python_agents_load_and_answer(docs, guide, process):
    simple, with_settings = blocks(docs / "agents/python.md", "python")
    for name in ("agents", "channels"):
        (process.home / name).mkdir()
    (process.home / "agents/counter.py").write_text(simple)
    (process.home / "agents/greeter.py").write_text(with_settings)
    for name in ("ask.py", "live.py"):
        shutil.copy(guide / name, process.home / "channels")
    await process.start()
    await process.add_agent(backend="counter")
    streamed = '{"text": "That was "}\n{"text": "**2** words."}\n{"end": "completed"}\n'
    for key, expected in (("ask", {"text": "That was **2** words."}), ("live", streamed)):
        channel = await process.add_channel(key, {"secret": "hush-hush"})
        event, headers = {"id": "1", "session": "a", "text": "One two"}, {"X-Secret": "hush-hush"}
        assert await process.ok("POST", channel["webhookUrl"], event, headers=headers) == expected

    await process.add_agent("hello", "greeter", config={"greeting": "Ahoy"})
    await process.ok("POST", "/api/agents/hello/channels", {"namespace": "web-site"})
    message = {"text": "Hi", "sender": {"channelUserId": "1", "displayName": "Ann"}}
    url = "/api/agents/hello/sessions/web-site:1/messages?wait=true"
    assert (await process.ok("POST", url, message))["text"] == "Ahoy, Ann!"


async def test_the_adapter_reaches_the_http_agent(docs, hermit, tmp_path):
    [service], port = blocks(docs / "agents/http.md", "python"), str(reserved_port())
    config = {"url": f"http://127.0.0.1:{port}", "secret": "some-long-text"}
    await hermit.add_agent(backend="http", config=config)
    slot = await curl(docs / "channels/external.md", hermit)
    adapter = extract(docs / "channels/external.md", tmp_path) / "adapter.py"
    async with (
        running(sys.executable, "-uc", service, SECRET=config["secret"], PORT=port) as server,
        running(sys.executable, adapter, HERMIT=hermit.url, SLOT_TOKEN=slot["token"]) as chat,
    ):
        await server.stdout.readline()
        chat.stdin.write(b"One two three\n")
        assert await chat.stdout.readline() == b"That was **3** words.\n"


async def test_the_rest_calls_create_an_agent_and_write_first(docs, hermit, chat):
    made = await curl(docs / "api.md", hermit)
    assert (made["agentId"], made["backend"], made["access"]) == ("help", "echo", "private")
    channel = await hermit.add_channel("chat", agent="help")
    where = {"AGENT": "help", "CHANNEL": channel["id"]}
    for _ in range(2):
        await curl(docs / "agents.md", hermit, **where)
    assert len(await hermit.finished(agent="help")) == 1
    assert chat.shown("123456") == ["Your report is ready."]
