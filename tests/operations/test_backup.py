import sqlite3
import sys
import zipfile
from contextlib import closing

import pytest

from hermit.sdk.testing import until
from tests.fakes.model import FakeModel
from tests.support.gateway import Process

SESSION = "/api/agents/bot/sessions/sms:1/messages"
NEW_KEY = "a-new-key-of-sufficient-length"


@pytest.fixture
async def model():
    async with FakeModel(api_key="the-model-key") as running:
        yield running


async def serve_one_turn(process, model):
    await process.start()
    speech = model.config | {"voice": "calm"}
    await process.add_agent(backend="openai", config=model.config, speech=speech)
    await process.ok("POST", "/api/agents/bot/channels", {"namespace": "sms"})
    await answers(process)


async def answers(process):
    """Which takes the agent's sealed API key."""
    assert "You said" in (await process.ok("POST", f"{SESSION}?wait=true", {"text": "Hi"}))["text"]


async def refused(process, *arguments):
    code, output = await process.run(*map(str, arguments))
    assert code == 1 and "Traceback" not in output, output
    return output


async def done(process, *arguments):
    code, output = await process.run(*map(str, arguments))
    assert code == 0, output
    return output


@pytest.fixture
async def elsewhere(tmp_path):
    other = Process(tmp_path / "elsewhere")
    yield other
    await other.kill()


async def test_a_backup_made_while_serving_restores_elsewhere(process, elsewhere, model, tmp_path):
    await serve_one_turn(process, model)
    kept = ["config.json", "channels/own.py.disabled", "agents/_helper.py", "files/ch_1/1-in-0"]
    for name in kept:
        (process.home / name).parent.mkdir(parents=True, exist_ok=True)
        (process.home / name).write_text("{}")
    gate = model.will_pause("Half", " done")
    await process.ok("POST", SESSION, {"text": "Unfinished"})
    await until(lambda: model.running)
    file = tmp_path / "copy.zip"
    assert "It holds the secret key" in await done(process, "backup", file)
    assert file.stat().st_mode & 0o777 == 0o600
    gate.set()
    assert "already serving" in await refused(process, "restore", file, "--replace")
    await process.stop()

    assert "held back: 1" in await done(elsewhere, "restore", file)
    assert all((elsewhere.home / name).read_text() == "{}" for name in kept)
    await elsewhere.start()
    await answers(elsewhere)
    turns = await elsewhere.turns()
    assert [turn["status"] for turn in turns] == ["answered", "expired", "answered"]
    await elsewhere.stop()

    assert "--replace" in await refused(elsewhere, "restore", file)
    await done(elsewhere, "restore", file, "--replace", "--resume")
    [old] = elsewhere.home.glob("replaced-*/hermit.sqlite3")
    with closing(sqlite3.connect(old)) as database:
        assert database.execute("SELECT count(*) FROM agents_turn").fetchone() == (3,)
    await elsewhere.start()
    assert [turn["status"] for turn in await elsewhere.finished(2)] == ["answered"] * 2


async def test_a_backup_needs_its_key_and_must_be_whole(process, elsewhere, tmp_path):
    await process.start()
    await process.stop()
    file, cut = tmp_path / "copy.zip", tmp_path / "cut.zip"
    assert "does not hold the secret key" in await done(process, "backup", file, "--without-key")
    assert "secret.key" not in zipfile.ZipFile(file).namelist()
    assert "holds no secret key" in await refused(elsewhere, "restore", file)
    elsewhere.env["HERMIT_SECRET_KEY"] = (process.home / "secret.key").read_text()
    cut.write_bytes(file.read_bytes()[:-100])
    assert "is damaged" in await refused(elsewhere, "restore", cut)
    await done(elsewhere, "restore", file)
    await done(elsewhere, "export")


def dying_in(target):
    """The `hermit` command, which dies when it calls this."""
    patch = f"mock.patch({target!r}, lambda *a, **k: os._exit(9)).start()"
    setup = "from hermit.cli import boot, main; boot.load_django()"
    return sys.executable, "-c", f"import os; from unittest import mock; {setup}; {patch}; main()"


async def test_rotation_survives_crashes_on_both_sides_of_its_commit(process, model):
    await serve_one_turn(process, model)
    assert "already serving" in await refused(process, "rotate-key")
    await process.stop()
    key, real = process.home / "secret.key", process.command
    old = key.read_text()

    process.command = dying_in("hermit.operations.rotation.announce")
    assert (await process.run("rotate-key"))[0] == 9
    process.command = dying_in("pathlib.Path.replace")
    assert (await process.run("rotate-key"))[0] == 9
    process.command = real
    assert "Run `hermit rotate-key`" in await refused(process, "serve", "--port", "0")
    await done(process, "rotate-key")
    assert key.read_text() != old and key.stat().st_mode & 0o777 == 0o600
    await process.start()
    await answers(process)


async def test_rotating_a_key_from_the_environment(process, model):
    process.env["HERMIT_SECRET_KEY"] = "the-old-key-of-sufficient-length"
    await serve_one_turn(process, model)
    await process.stop()
    assert "HERMIT_NEW_SECRET_KEY" in await refused(process, "rotate-key")
    process.env["HERMIT_NEW_SECRET_KEY"] = NEW_KEY
    assert "Encrypted 5 values" in await done(process, "rotate-key")
    process.env["HERMIT_SECRET_KEY"] = NEW_KEY
    await process.start()
    await answers(process)
    assert not list(process.home.glob("secret.key*"))
