"""The guide's examples, taken from its Markdown."""

import hashlib
import hmac
import json
import re
import subprocess
import sys
import tomllib
from dataclasses import fields, replace
from functools import partial
from importlib import import_module

import pytest

from hermit import sdk
from hermit.sdk import File
from hermit.sdk.testing import Harness, until
from tests.sdk.examples import DOCS, extract, importable


@pytest.fixture
def guide(tmp_path):
    with importable(extract("writing-a-channel.md", tmp_path)) as folder:
        yield folder


@pytest.fixture
async def acme(guide, hermit, register):
    project = tomllib.loads((guide / "pyproject.toml").read_text())["project"]
    module, name = project["entry-points"]["hermit.channels"]["acme"].split(":")
    await hermit.add_agent()
    async with import_module("fake_acme").FakeAcme() as fake:
        fake.manifest = getattr(import_module(module), name)
        fake.config = {"token": "good", "api_base": fake.url}
        fake.message = import_module("fake_acme").message
        register(fake.manifest)
        yield fake


def test_its_own_tests_pass_without_django(guide):
    (guide / "conftest.py").write_text("import sys\nsys.modules['django'] = None\n")
    command = [sys.executable, "-m", "pytest", "-p", "no:django"]
    done = subprocess.run(command, cwd=guide, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("ask", {"text": "Hello"}),
        ("live", '{"text": "Hel"}\n{"text": "lo"}\n{"end": "completed"}\n'),
    ],
)
async def test_the_answer_comes_in_the_response(key, expected, guide, hermit, agent, register):
    register(import_module(key).manifest)
    await hermit.add_agent()
    channel = await hermit.add_channel(key, {"secret": "hush"})
    agent.will("Hel", "lo")
    event = {"id": "1", "session": "ann", "text": "Hi"}
    answer = await hermit.ok("POST", channel["webhookUrl"], event, headers={"X-Secret": "hush"})
    assert answer == expected


async def test_a_webhook_is_acknowledged_before_the_answer(acme, hermit, agent):
    config = acme.config | {"mode": "webhook", "signing_secret": "s"}
    channel = await hermit.add_channel("acme", config)
    gate = agent.will_pause("**Done**")
    body = json.dumps(acme.message(1, "Hi")).encode()
    headers = {"X-Acme-Signature": hmac.new(b"s", body, hashlib.sha256).hexdigest()}
    await hermit.ok("POST", channel["webhookUrl"], data=body, headers=headers)
    gate.set()
    await hermit.finished()
    [text] = acme.texts()
    assert re.search("<(b|strong)>Done</", text)


async def test_a_socket_carries_files_and_outlasts_a_restart(acme, hermit, agent):
    channel = await hermit.add_channel("acme", acme.config)
    agent.will("Here", File("out.txt", "text/plain", b"out"))
    acme.events.append(acme.message(1, "", files=[{"id": "F", "name": "a", "type": "image/png"}]))
    await hermit.finished()
    await hermit.restart()
    acme.events.append(acme.message(2, "Again"))
    await hermit.finished(2)
    await hermit.ok("POST", f"{hermit.path(channel)}/messages", {"to": "D2", "text": "News"})
    await hermit.finished(3)
    assert agent.files == [("a", "image/png", b"contents of F")]
    sent = [(message["chat"], message.get("name")) for message in acme.messages.values()]
    assert sent == [("D1", None), ("D1", "out.txt"), ("D1", None), ("D2", None)]
    async with Harness(acme.manifest, acme.config) as harness:
        assert [finding.ok for finding in await harness.handle.check()] == [True]


async def test_a_consuming_poll_outlasts_a_storage_failure(acme):
    package, consuming = map(
        import_module, ("hermit_channel_acme", "hermit_channel_acme.consuming")
    )

    async def start(config, ctx):
        translate = partial(package.inbound.translate, bot_id="B1")
        connection = consuming.Connection(package.Api(config, ctx.http), ctx, translate)
        return sdk.ChannelHandle(connect=connection.connect)

    async with Harness(replace(acme.manifest, start=start), acme.config) as channel:
        channel.ctx.storage_fails = True
        acme.events.append(acme.message(1, "Hi"))
        await channel.connect()
        await until(lambda: channel.errors)
        channel.ctx.storage_fails = False
        assert [message.text for message in await channel.received()] == ["Hi"]
        assert not acme.events


@pytest.mark.parametrize("thread", [None, "T7"], ids=["native stream", "edits"])
async def test_an_answer_grows_in_one_message(thread, eager_previews, acme, hermit, agent):
    await hermit.add_channel("acme", acme.config)
    gate = agent.will_pause("One", " two")
    group = {"id": "G1", "title": "Team", "group": True}
    acme.events.append(acme.message(1, "<@B1> count", chat=group, thread=thread))
    await until(acme.texts)
    gate.set()
    await hermit.finished()
    [message] = acme.messages.values()
    assert "One two" in message["text"] and message["thread"] == thread
    assert ("html" in message) == bool(thread)


@pytest.mark.parametrize(
    "shape", [sdk.ChannelManifest, sdk.ChannelHandle, sdk.Message, sdk.Outgoing, sdk.Attachment]
)
def test_the_reference_names_every_field(shape):
    named = set(re.findall(r"`(\w+)", (DOCS / "sdk.md").read_text("utf-8")))
    assert {field.name for field in fields(shape)} <= named
