"""A command on the wrong folder, or with a wrong path, creates and overwrites nothing."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.gateway import Process
from tests.support.plugins import ROOT, run


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


async def refused(process, *arguments):
    before = contents(process.home.parent)
    code, output = await process.run(*arguments)
    assert code == 1 and "Traceback" not in output, output
    assert contents(process.home.parent) == before
    return output


@pytest.fixture(scope="module")
async def started(tmp_path_factory):
    hermit = Process(tmp_path_factory.mktemp("started") / "home")
    await hermit.start()
    await hermit.add_agent(backend="echo")
    await hermit.stop()
    return hermit.home


@pytest.fixture
def installed(started, process):
    shutil.copytree(started, process.home, dirs_exist_ok=True)
    return process


@pytest.mark.parametrize(
    "command",
    [
        *("export agents.yaml", "import agents.yaml", "check", "backup", "rotate-key"),
        *("reset-password", "channel list", "channel uninstall hermit-channel-signal"),
    ],
)
async def test_a_folder_with_no_installation_is_refused(scratch, tmp_path, command):
    (tmp_path / "agents.yaml").write_text("agents: [{agentId: mine, backend: echo}]")
    scratch.home.rmdir()
    output = await refused(scratch, *command.split())
    assert str(scratch.home) in output and "HERMIT_HOME" in output


@pytest.mark.parametrize("files", [(), ("config.json", "hermit.sqlite3")])
async def test_a_folder_that_only_exists_is_no_installation(process, files):
    for name in files:
        (process.home / name).touch()
    code, output = await process.run("check")
    assert code == 1 and "no Hermit installation" in output
    assert {path.name for path in process.home.iterdir()} == set(files)


async def test_what_fails_to_start_an_installation_leaves_no_folder(process, tmp_path):
    process.env["HERMIT_HOME"] = str(tmp_path / "new/home")
    (tmp_path / "copy.zip").write_text("Not a backup")
    assert "is damaged" in await refused(process, "restore", "copy.zip")
    assert "needs HERMIT_DATABASE_URL" in await refused(process, "worker")
    assert "not a package" in await refused(process, "channel", "install", "missing/")


async def test_a_plugin_before_the_first_start_makes_no_installation(scratch):
    scratch.home.rmdir()
    code, output = await scratch.run("channel", "install", "whatsapp")
    assert code == 0 and f"no installation in {scratch.home} yet" in output, output
    assert "no Hermit installation" in await refused(scratch, "export")
    assert scratch.home.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("command", "path", "words"),
    [
        ("backup", "missing/", "no folder missing"),
        ("backup", "missing", "no folder missing"),
        ("backup", "", "empty"),
        ("backup", "-", "standard output"),
        ("export", "missing/", "no folder missing"),
        ("export", "home", "is a folder"),
        ("export", "home/secret.key", "part of the installation"),
    ],
)
async def test_a_wrong_path_is_refused(installed, command, path, words):
    assert words in await refused(installed, command, path)


async def test_only_an_export_that_worked_replaces_the_file(installed, tmp_path):
    (real := tmp_path / "real.yaml").write_text("Mine")
    real.chmod(0o640)
    (tmp_path / "agents.yaml").symlink_to(real)
    key = (installed.home / "secret.key").rename(tmp_path / "key")
    assert "secret key is not the one" in await refused(installed, "export", "agents.yaml")

    key.rename(installed.home / "secret.key")
    assert await installed.run("export", "agents.yaml") == (0, "")
    assert "agentId: bot" in real.read_text() and real.stat().st_mode & 0o777 == 0o640


async def test_the_systemd_guides_command_uses_the_services_folder(installed, tmp_path):
    """Its own files, with their paths moved here, and without the change of user."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)
    text = "\0".join(blocks).replace("runuser -u hermit -- ", "")
    for there, here in {
        "/opt/hermit/bin": Path(sys.executable).parent,
        "/var/lib/hermit": installed.home,
        "/etc/hermit.env": tmp_path / "hermit.env",
    }.items():
        text = text.replace(there, str(here))
    for name, start in {"hermit.env": "HERMIT_HOME=", "hermit": "#!/bin/sh"}.items():
        [block] = [block for block in text.split("\0") if block.startswith(start)]
        (tmp_path / name).write_text(block)
    assert "agentId: bot" in await run("env", "-i", "sh", tmp_path / "hermit", "export")
