import re
import sys
import tarfile
import zipfile

import pytest

from channel_plugins.bundled import BUNDLED
from tests.support.plugins import ROOT, build_wheel, run, scratch_hermit


def files_under(folder):
    found = (ROOT / folder).rglob("[!.]*")
    return {str(p.relative_to(ROOT)) for p in found if p.is_file() and p.suffix != ".pyc"}


@pytest.mark.parametrize("project", [ROOT, *sorted(ROOT.glob("plugins/*"))])
async def test_each_wheel_has_the_licence(project, tmp_path):
    wheel = zipfile.Path(await build_wheel(project, tmp_path))
    [info] = [part for part in wheel.iterdir() if part.name.endswith(".dist-info")]
    assert "License-Expression: MIT" in (info / "METADATA").read_text().splitlines()
    assert (info / "licenses/LICENSE").read_text() == (ROOT / "LICENSE").read_text()


async def test_the_sdist_carries_the_plugins(tmp_path):
    await run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        packed = {name.partition("/")[2] for name in sdist.getnames()}
    assert {"LICENSE", *files_under("plugins")} <= packed


async def test_the_wheel_serves_outside_the_checkout(tmp_path):
    wheel = await build_wheel(ROOT, tmp_path)
    packed = set(zipfile.ZipFile(wheel).namelist())
    moved = files_under("templates") | files_under("static") | files_under("plugins")
    assert {f"hermit/{name}" for name in moved} <= packed
    assert not [name for name in packed if name.endswith(".pyc")]
    assert files_under("hermit") | files_under("agents") | files_under("channel_plugins") <= packed

    hermit = scratch_hermit(tmp_path, checkout=False)
    hermit.command = (sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python")
    code, output = await hermit.run("install", "--no-deps", "--ignore-installed", wheel)
    assert code == 0, output
    hermit.command = (tmp_path / "env/bin/hermit",)
    await hermit.start()
    try:
        plugins = await hermit.ok("GET", "/api/plugins")
        assert {(p["source"], p["status"]) for p in plugins} == {(m, "loaded") for m in BUNDLED}
        assert len(await hermit.ok("GET", "/api/channel-manifests")) == len(BUNDLED)

        page = await hermit.ok("GET", "/", token="")
        assets = re.findall(r'"(/static/[^"]+)"', page)
        assert any(".css" in asset for asset in assets)
        for asset in assets:
            assert (await hermit.call("HEAD", asset, token="")).status == 200, asset

        [greeting, *_] = await hermit.ok("GET", "/api/notices")
        assert greeting["defaults"]["de"].startswith("Hallo!")

        missing = await hermit.call("GET", "/no-such-page", token="")
        assert missing.status == 404
        assert "URLconf" not in missing.body, "DEBUG is on"
    finally:
        await hermit.kill()
