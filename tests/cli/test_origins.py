"""Our own names never go to an index, and nobody is sent there for what came from elsewhere."""

import json
import re
import shlex
import shutil
import sysconfig
import tomllib

import pytest

from hermit.sdk import scaffold
from tests.support.index import Index, wheel
from tests.support.plugins import ROOT, run


@pytest.fixture
async def index(scratch):
    async with Index() as running:
        running.serve(scratch)
        yield running
    assert running.asked_for_ours == []


@pytest.fixture
def site(scratch, tmp_path):
    return tmp_path / sysconfig.get_path("purelib", "venv", {"base": tmp_path / "env"})


async def channel(hermit, *arguments, code=0):
    ended, output = await hermit.run("channel", *arguments)
    assert ended == code and "Traceback" not in output, output
    return output


async def loaded(hermit):
    rows = map(str.split, (await channel(hermit, "list")).splitlines())
    return {row[0]: row[2:4] for row in rows if row[1] == "package" and row[-1] == "loaded"}


def saved(folder, *arguments, **options):
    name, content = wheel(*arguments, **options)
    (folder / name).write_bytes(content)
    return folder / name


def lose(site):
    """As when the environment is made again."""
    for folder in site.glob("acme*"):
        shutil.rmtree(folder)


async def test_a_first_party_plugin_comes_from_hermit(scratch, index, site):
    await channel(scratch, "install", "--upgrade", "Hermit_Channel.WeChat>=0.1")
    assert await loaded(scratch) == {"wechat": ["hermit-channel-wechat", "0.1.0"]}
    assert list(site.glob("hermit_channel_wechat-0.1.0.dist-info"))
    await channel(scratch, "uninstall", "wechat")
    assert not list(site.glob("hermit*"))
    assert json.loads((scratch.home / "config.json").read_text()) == {"channelPackages": []}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("wechat==999", "this Hermit has version 0.1.0"),
        ("telegram", "built in"),
        ("hermit-channel-telegram", "built in"),
        ("hermit_gateway[assistant]>1", "extra install"),
        ("assistant", "extra install assistant"),
    ],
)
async def test_other_names_of_ours_are_refused(scratch, index, name, words):
    assert words in await channel(scratch, "install", name, code=1)


async def test_a_copy_from_before_gives_way_to_the_one_that_hermit_carries(scratch, site, tmp_path):
    shutil.unpack_archive(saved(tmp_path, "hermit-channel-signal", key="signal"), site, "zip")
    (scratch.home / "config.json").write_text('{"channelPackages": ["hermit-channel-signal"]}')
    assert await loaded(scratch) == {"signal": ["hermit-channel-signal", "0.1.0"]}


async def test_an_operators_own_copy_is_used_until_they_ask_for_ours(scratch, index, tmp_path):
    await channel(scratch, "install", saved(tmp_path, "hermit-channel-signal", "7", key="signal"))
    assert await loaded(scratch) == {"signal": ["hermit-channel-signal", "7"]}
    await channel(scratch, "install", "signal")
    assert await loaded(scratch) == {"signal": ["hermit-channel-signal", "0.1.0"]}


async def test_a_plugin_that_needs_our_packages_gets_only_libraries_from_the_index(
    scratch, index, site
):
    index.offer("acme-lib", needs=["hermit-gateway", "hermit-channel-wechat"])
    index.offer("acme", needs=["hermit-gateway>=0.1", "acme-lib"], key="acme")
    await channel(scratch, "install", "acme")
    assert list(site.glob("acme_lib")) and list(site.glob("hermit_channel_wechat-0.1.0*"))

    index.offer("acme", "2", needs=["hermit-gateway[s3]>=999"], key="acme")
    assert "needs hermit-gateway>=999" in await channel(scratch, "install", "-U", "acme", code=1)
    assert await loaded(scratch) == {"acme": ["acme", "1.0"]}
    lose(site)
    advice = await channel(scratch, "list")
    assert "from the same index" in advice and "install acme" not in advice


async def test_a_lost_plugin_is_fetched_from_where_it_came(scratch, index, site, tmp_path):
    path = saved(tmp_path, "acme", key="acme")
    await channel(scratch, "install", path.name)
    assert str(path) in await channel(scratch, "install", "--upgrade", "acme", code=1)
    lose(site)
    [advised] = re.findall(r"Run: .* channel (.*)", await channel(scratch, "list"))
    assert shlex.split(advised) == ["install", str(path)]
    assert index.asked == []


async def test_a_plugin_that_pip_was_given_is_not_upgraded_from_the_index(scratch, index, tmp_path):
    path = saved(tmp_path, "acme", key="acme")
    await run(scratch.command[0], "-m", "pip", "install", "--no-index", path)
    assert str(path) in await channel(scratch, "install", "--upgrade", "acme", code=1)
    await channel(scratch, "install", "acme")
    assert await loaded(scratch) == {"acme": ["acme", "1.0"]}
    assert index.asked == []


async def test_credentials_in_an_address_are_neither_kept_nor_shown(scratch, index, site):
    address = index.offer("acme", key="acme").replace("//", "//s3cr3t:s3cr3t@") + "?token=s3cr3t"
    shown = await channel(scratch, "install", f"acme @ {address.replace('1.0', '2.0')}", code=1)
    shown += await channel(scratch, "install", f"acme @ {address}")
    lose(site)
    shown += await channel(scratch, "list")
    assert re.search(r"install 'acme @ http://\*+@127\S+\.whl\?\*+'", shown)
    kept = [path.read_text() for path in scratch.home.rglob("*") if path.is_file()]
    assert "s3cr3t" not in shown + "".join(kept)


async def test_a_plugin_of_unknown_origin_gets_no_command(scratch):
    (scratch.home / "config.json").write_text('{"channelPackages": ["hermit-channel-acme"]}')
    output = await channel(scratch, "list")
    assert "no record of where it came from" in output and "channel install" not in output


def test_no_project_depends_on_our_names(tmp_path):
    for folder in (ROOT, *ROOT.glob("plugins/*"), scaffold.write("acme", tmp_path)):
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        lists = [project["dependencies"], *project.get("optional-dependencies", {}).values()]
        assert [need for needs in lists for need in needs if need.startswith("hermit")] == []


def test_nothing_tells_people_to_fetch_our_names():
    places = ("docs", "plugins", "templates", "hermit", "agents", "channel_plugins")
    files = [ROOT / "README.md", *(path for name in places for path in (ROOT / name).rglob("*"))]
    fetching = r"""(pipx? install|uv \w+ install|uv add) .*(?<![/\w])hermit[-_]|hermit-gateway\["""
    texts = {p: p.read_text() for p in files if p.suffix in (".md", ".py", ".html", ".tmpl")}
    assert [str(path) for path, text in texts.items() if re.search(fetching, text)] == []
