"""The raw-socket example, taken from its Markdown, against ngIRCd."""

import asyncio
import shutil
import sys
from importlib import import_module

import pytest

from hermit.sdk import tcp
from hermit.sdk.testing import Harness, until
from tests.sdk.examples import extract, importable
from tests.sdk.servers import Certificate
from tests.support.ports import reserved_port


@pytest.fixture
def example(tmp_path):
    with importable(extract("raw-sockets.md", tmp_path)):
        yield import_module("hermit_channel_irc").manifest, import_module("ngircd").ngircd


@pytest.fixture
async def ann(example, register, tmp_path):
    manifest, ngircd = example
    register(manifest)
    async with ngircd(tmp_path) as person:
        yield person


async def test_it_passes_the_contract_suite(ann, tmp_path, tmp_path_factory):
    guide = extract("writing-a-channel.md", tmp_path_factory.mktemp("guide"))
    shutil.copy(guide / "pyproject.toml", tmp_path)
    options = ["-p", "no:django", "-W", "error"]
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "pytest", *options, cwd=tmp_path, stdout=asyncio.subprocess.PIPE
    )
    output = (await child.communicate())[0].decode()
    assert child.returncode == 0 and "skipped" not in output, output


async def test_it_answers_a_line_a_message_through_the_proxy(ann, hermit, agent, proxy):
    await hermit.add_agent()
    await hermit.add_channel("irc", ann.config | {"proxy": proxy.url})
    agent.will("**One**\n\nTwo\rQUIT :bye\n\x01VERSION\x01")
    await ann.client.write("PRIVMSG", "bot", "Hello")
    assert [turn["status"] for turn in await hermit.finished()] == ["answered"]
    await until(lambda: len(ann.heard) == 4)
    assert ann.heard == ["One", "Two", "QUIT :bye", "␁VERSION␁"]
    assert b"PRIVMSG ann :One\r\n" in proxy.seen


async def test_an_edit_is_verified_beside_the_live_connection(ann, hermit, proxy):
    await hermit.add_agent()
    channel = await hermit.add_channel("irc", ann.config | {"proxy": proxy.url})
    refused = await hermit.call("PATCH", hermit.path(channel), {"config": {"password": "wrong"}})
    assert (refused.status, refused.body["error"]["field"]) == (400, "password")

    proxy.seen.clear()
    await hermit.ok("PATCH", hermit.path(channel), {"config": {"rooms": ["#team"]}})
    await until(lambda: b"JOIN :#team" in proxy.seen)
    assert proxy.seen.count(b"CONNECT ") == 1


async def test_a_mention_in_a_room_over_tls(example, tmp_path, monkeypatch):
    (manifest, ngircd), certificate, port = example, Certificate(tmp_path), reserved_port()
    monkeypatch.setattr(tcp, "_default_tls", lambda: certificate.client)
    tls = f"[SSL]\nCertFile = {certificate.file}\nKeyFile = {certificate.key_file}\nPorts = {port}"
    async with ngircd(tmp_path, tls) as ann:
        config = ann.config | {"server": f"ircs://127.0.0.1:{port}", "rooms": ["#Team"]}
        async with Harness(manifest, config) as channel:
            await channel.connect()
            await channel.send({"to": "ann"}, "I have joined")
            await until(lambda: ann.heard)
            await ann.client.write("JOIN", "#team")
            await ann.client.write("PRIVMSG", "#team", "Bot: hello")
            [message] = await channel.received()
    assert (message.session, message.text, message.mentioned) == ("#team", "hello", True)


async def test_a_line_that_could_not_be_stored_is_offered_again(ann, example):
    async with Harness(example[0], ann.config) as channel:
        await channel.connect()
        channel.ctx.storage_fails = True
        await ann.client.write("PRIVMSG", "bot", "Hello")
        await until(lambda: channel.errors)
        channel.ctx.storage_fails = False
        assert [message.text for message in await channel.received()] == ["Hello"]
