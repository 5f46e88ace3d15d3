import json

import click
import pytest

from hermit.cli.targets import Target
from tests.support.plugins import build_wheel, plugin_source


def project(parent, source, needs="hermit-gateway"):
    folder = parent / "a project"
    folder.mkdir()
    (folder / "acme_chat.py").write_text(source)
    (folder / "pyproject.toml").write_text(f"""
        build-system = {{ requires = ["hatchling"], build-backend = "hatchling.build" }}
        tool.hatch.build.include = ["acme_chat.py"]
        [project]
        name = "Acme_Chat"
        version = "1.0"
        dependencies = ["{needs}"]
        entry-points."hermit.channels".acme = "acme_chat:manifest"
    """)
    return folder


def is_installed(tmp_path):
    return any((tmp_path / "env").rglob("acme_chat.py"))


async def test_install_list_and_uninstall(scratch, tmp_path):
    config = scratch.home / "config.json"
    config.write_text('{"mine": 1}')

    code, output = await scratch.run("channel", "install", project(tmp_path, plugin_source("acme")))
    assert code == 0, output
    assert "gateway's authority" in output
    assert "the first start there will load it" in output
    assert json.loads(config.read_text()) == {"mine": 1, "channelPackages": ["acme-chat"]}

    _, output = await scratch.run("channel", "list")
    assert ["acme", "package", "acme-chat", "1.0", "loaded"] in map(str.split, output.splitlines())

    code, output = await scratch.run("channel", "uninstall", "Acme_Chat")
    assert code == 0, output
    assert json.loads(config.read_text()) == {"mine": 1, "channelPackages": []}
    assert not is_installed(tmp_path)


@pytest.mark.parametrize(
    ("source", "needs", "words"),
    [
        ("import nowhere", "hermit-gateway", "No module named 'nowhere'"),
        (plugin_source("acme"), "hermit-gateway>=999", "It needs hermit-gateway>=999"),
    ],
    ids=["does not load", "wants another Hermit"],
)
async def test_a_failed_install_leaves_nothing(scratch, tmp_path, source, needs, words):
    wheel = await build_wheel(project(tmp_path, source, needs), tmp_path)
    code, output = await scratch.run("channel", "install", wheel)
    assert code == 1
    assert words in output
    assert not (scratch.home / "config.json").exists()
    assert not is_installed(tmp_path)


async def test_uninstall_removes_only_channel_packages(scratch):
    (scratch.home / "config.json").write_text('{"channelPackages": ["long-gone"]}')
    code, output = await scratch.run("channel", "uninstall", "django")
    assert code == 1
    assert "long-gone" in output
    assert (await scratch.run("channel", "uninstall", "long-gone"))[0] == 0
    assert "long-gone" not in (scratch.home / "config.json").read_text()


def test_what_install_takes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    local = project(tmp_path, "").rename("acme").resolve()
    assert Target.read("acme") == Target(str(local))
    assert Target.read(" Acme_Chat[fast]==1.0 ") == Target("Acme_Chat[fast]==1.0", "acme-chat")
    for name in ("signal", "Signal==0.1", "hermit_channel.SIGNAL", "hermit-channel-signal[a]"):
        assert Target.read(name).is_carried
    for name in ("signal-cli", "hermit-channel-signal @ https://example.com/a.whl"):
        assert not Target.read(name).is_carried
    assert Target.read("b @ https://example.com/b.whl").name == "b"
    for text in ("", "--pre", "./missing", "gone-1.0-py3-none-any.whl", "https://example.com/b"):
        with pytest.raises(click.ClickException):
            Target.read(text)


@pytest.mark.parametrize("name", ["Acme", "../up", "external", "acme-", "taken"])
async def test_new_refuses_bad_names(process, tmp_path, name):
    (tmp_path / "hermit-channel-taken").mkdir()
    code, output = await process.run("channel", "new", name)
    assert code != 0
    assert output.startswith("Error: ")
    assert name in output
    assert [path.name for path in tmp_path.glob("hermit-channel-*")] == ["hermit-channel-taken"]


async def test_help_loads_nothing_heavy(process):
    process.env["PYTHONPROFILEIMPORTTIME"] = "1"
    _, output = await process.run("--help")
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert "click" in imported
    assert not imported & {"django", "pydantic", "aiohttp"}
