import json

import pytest

from channel_plugins import loader, packages
from channel_plugins.bundled import BUNDLED
from channel_plugins.registry import ChannelManifestRegistry
from tests.support.plugins import plugin_source


@pytest.fixture
def home(tmp_path):
    (tmp_path / "channels").mkdir()
    return tmp_path


@pytest.fixture
def package(home, monkeypatch):
    """Puts a distribution on the import path."""

    def add(name, source, key="acme"):
        module = f"{name.replace('-', '_')}_{home.name}"
        info = home / "site" / f"{name.replace('-', '_')}-1.2.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.2\n")
        if key:
            (info / "entry_points.txt").write_text(f"[hermit.channels]\n{key} = {module}:manifest")
        (home / "site" / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(home / "site")

    return add


def load(home, *names):
    if names:
        (home / "config.json").write_text(json.dumps({"channelPackages": names}))
    loader.load(registry := ChannelManifestRegistry(), home)
    return registry


def test_a_package_loads_only_when_listed(home, package):
    package("hermit-channel-acme", plugin_source("acme"))
    assert load(home).get("acme") is None
    plugin = load(home, "Hermit_Channel.Acme ", "hermit-channel-acme").plugins["acme"]
    assert (plugin.source, plugin.version, plugin.overrides) == ("hermit-channel-acme", "1.2", None)


def test_files_override_packages_which_override_bundled(home, package, caplog):
    key = BUNDLED[0].rpartition(".")[2]
    package("fork", plugin_source(key), key)
    (home / "channels/mine.py").write_text(plugin_source(key))

    entries = [entry for entry in load(home, "fork").listing() if entry.key == key]

    assert [(entry.origin, entry.status, entry.overridden_by) for entry in entries] == [
        ("file", "loaded", ""),
        ("package", "overridden", "channels/mine.py"),
        ("bundled", "overridden", "channels/mine.py"),
    ]
    assert caplog.text.count(f"plugin.duplicate@v1 {key}") == 2


def test_disabled_hidden_and_helper_files_are_skipped(home):
    for name in ("a.py.disabled", "._a.py", "_helper.py", "a.py~"):
        (home / "channels" / name).write_text("raise ValueError")
    assert load(home).failures == []


NO_SCHEMA = """
import pydantic, socket
class Model(pydantic.BaseModel, arbitrary_types_allowed=True):
    value: socket.socket
"""


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("\nimport nowhere", "No module named 'nowhere' (broken.py, line 2)"),
        ("def (", "SyntaxError"),
        ("raise SystemExit('no token')", "SystemExit: no token"),
        ("", "defines nothing called `manifest`"),
        ("manifest = {}", "Expected a ChannelManifest, found dict"),
        (plugin_source("broken", version=2), "manifest_version 2"),
        (plugin_source("Not OK"), "cannot be a key"),
        (NO_SCHEMA + plugin_source("broken", extra="config_model=Model"), "JsonSchema"),
    ],
)
def test_a_broken_file_is_recorded_and_the_rest_load(home, source, error):
    (home / "channels/broken.py").write_text(source)
    (home / "channels/json.py").write_text(plugin_source("fine"))
    registry = load(home)
    assert error in registry.why_missing("broken")
    assert registry.get("fine")


def test_broken_packages_say_what_to_do(home, package):
    package("raises", "1 / 0", "acme")
    package("library", "", key=None)
    registry = load(home, "raises", "library", "hermit-channel-absent")
    assert "ZeroDivisionError" in registry.why_missing("acme")
    assert "no hermit.channels entry point" in registry.why_missing("library")
    assert "no record of where it came from" in registry.why_missing("absent")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_list_is_edited_in_place_however_it_was_saved(home, encoding):
    real = home / "kept-elsewhere.json"
    real.write_bytes('{"note": "café",\r\n"channelPackages": ["A_b"]}\r\n'.encode(encoding))
    real.chmod(0o640)
    (home / "config.json").symlink_to(real)

    for name, wanted in ("c", True), ("c", True), ("d", True), ("a-b", False):
        packages.set_listed(home, name, wanted)

    assert json.loads(real.read_bytes()) == {"note": "café", "channelPackages": ["c", "d"]}
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("saved", "error"),
    [
        (b'{\n"channelPackages": ["a",]}', "Line 2"),
        (b'{"note": "caf\xe9"}', "Save it as UTF-8"),
        (b'["a"]', "must be an object"),
        (b'{"channelPackages": "a"}', "must be a list"),
        (b'{"channelPackages": ["a==1"]}', "no version or path"),
        (b'{"channel_packages": ["a"]}', "must be spelt 'channelPackages'"),
        (b'{"channelPackages": ["a"], "channelPackages": []}', "2 times"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_config_is_named_and_never_overwritten(home, saved, error):
    (home / "config.json").write_bytes(saved)
    (home / "channels/fine.py").write_text(plugin_source("fine"))
    registry = load(home)
    [failure] = registry.failures
    assert error in failure.error
    assert registry.get("fine")
    with pytest.raises(packages.BadConfig):
        packages.set_listed(home, "b", True)
    assert (home / "config.json").read_bytes() == saved
