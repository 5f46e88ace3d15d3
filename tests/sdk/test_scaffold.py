import ast
import asyncio
import subprocess
import sys
import tomllib
from importlib import import_module

import pytest
from click.testing import CliRunner

from hermit.cli.channel import new
from hermit.sdk import scaffold
from tests.sdk.examples import importable


def run(folder, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", *arguments], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("shape", ["poll", "webhook", "socket", "reply"])
def test_its_tests_pass_and_it_is_tidy(shape, tmp_path):
    root = scaffold.write("my-chat", tmp_path, shape)
    assert root == tmp_path / "hermit-channel-my-chat"
    output = run(root, "pytest", "-p", "no:django", "-W", "error")
    assert "passed" in output and "skipped" not in output
    run(root, "ruff", "check", "--extend-select", "I,E")
    run(root, "ruff", "format", "--check")


def manifest_of(root):
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    module, name = project["entry-points"]["hermit.channels"]["two_words-2"].split(":")
    with importable(root):
        return getattr(import_module(module), name)


@pytest.mark.parametrize("shape", ["poll", "webhook", "socket"])
async def test_a_line_typed_to_its_fake_is_answered(shape, hermit, register, tmp_path):
    root = scaffold.write("two_words-2", tmp_path, shape)
    register(manifest_of(root))
    await hermit.add_agent()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    fake = await asyncio.create_subprocess_exec(
        sys.executable, "tests/fake_platform.py", cwd=root, **pipes
    )
    try:
        config = ast.literal_eval((await fake.stdout.readline()).decode())
        channel = await hermit.add_channel("two_words-2", config)
        fake.stdin.write(b"Hello\n")
        if shape == "webhook":
            await fake.stdout.readuntil(b"URL: ")
            fake.stdin.write(channel["webhookUrl"].encode() + b"\n")
        assert await fake.stdout.readline() == b"Bot: You said: Hello\n"
        assert [turn["status"] for turn in await hermit.finished()] == ["answered"]
    finally:
        fake.stdin.close()
        await fake.wait()


@pytest.mark.parametrize(
    ("options", "receiver"), [((), "connection.py"), (("--shape", "webhook"), "webhook.py")]
)
def test_the_command_writes_a_chat_channel(options, receiver, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(new, ["acme", *options]).exit_code == 0
    package = tmp_path / "hermit-channel-acme/hermit_channel_acme"
    assert "ctx.ingest" in (package / receiver).read_text()


async def test_the_reply_shape_answers_in_its_response(hermit, register, tmp_path):
    register(manifest_of(scaffold.write("two_words-2", tmp_path, "reply")))
    await hermit.add_agent(access="private")
    channel = await hermit.add_channel("two_words-2", {"secret": "hush"})

    answer = await hermit.ok("POST", channel["webhookUrl"], {"text": "Hello"}, token="hush")

    assert answer == {"text": "You said: Hello"}


@pytest.mark.parametrize(
    "name", ["", "Acme", "my chat", "../up", "9lives", "café", "tail-", "a" * 65, "external", "a\n"]
)
def test_a_bad_name_writes_nothing(name, tmp_path):
    with pytest.raises(ValueError, match="cannot"):
        scaffold.write(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_existing_folder_is_left_alone(tmp_path):
    readme = scaffold.write("acme", tmp_path) / "README.md"
    readme.write_text("Mine")
    with pytest.raises(ValueError, match="already exists"):
        scaffold.write("acme", tmp_path)
    assert readme.read_text() == "Mine"


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match=r"Cannot create .*hermit-channel-acme"):
        scaffold.write("acme", tmp_path / "file")
