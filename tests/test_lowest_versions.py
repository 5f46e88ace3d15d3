"""Hermit works on the oldest version that it allows of each dependency."""

import json
import re
import tomllib

import aiohttp
import pytest

from tests.fakes.telegram import FakeTelegram
from tests.support.gateway import Process
from tests.support.plugins import ROOT, uv_environment

# Much is loaded only when first used.
IMPORT_ALL = """
import django, importlib, os, pkgutil
os.environ["DJANGO_SETTINGS_MODULE"] = "hermit.settings"
os.environ["HERMIT_DATABASE_URL"] = "postgresql://127.0.0.1/never-reached"
os.environ["HERMIT_REDIS_URL"] = "redis://127.0.0.1/0"
django.setup()
def walk(package):
    for module in pkgutil.iter_modules(package.__path__, package.__name__ + "."):
        if not module.name.endswith(("__main__", ".assistant", ".testing")):
            found = importlib.import_module(module.name)
            if module.ispkg:
                walk(found)
for name in ("hermit", "agents", "channel_plugins"):
    walk(importlib.import_module(name))
"""
USE_EXTRAS = """
import django, os
os.environ["DJANGO_SETTINGS_MODULE"] = "hermit.settings"
os.environ["HERMIT_STORAGE_URL"] = "s3://key:a-secret@bucket?endpoint=http://127.0.0.1:1&region=a"
django.setup()
import agents.backends.assistant.client
from django.core.files.storage import default_storage
assert default_storage.url("file").startswith("http://127.0.0.1:1/bucket/file")
"""


@pytest.mark.timeout(400)
async def test_the_panel_rest_and_an_answer(tmp_path, model):
    projects = [tomllib.loads(path.read_text()) for path in ROOT.glob("plugins/*/pyproject.toml")]
    needs = [need for each in projects for need in each["project"]["dependencies"]]
    lowest = ("--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml")
    libraries = [need for need in needs if not need.startswith("hermit")]
    programs = await uv_environment(tmp_path / "env", *lowest, *libraries)
    path = ":".join(map(str, [ROOT, *ROOT.glob("plugins/*")]))
    hermit = Process(tmp_path / "home", (programs / "python", "-m", "hermit"), PYTHONPATH=path)
    names = [each["project"]["name"] for each in projects]
    (hermit.home / "config.json").write_text(json.dumps({"channelPackages": names}))
    await hermit.start()
    try:
        await use(hermit, model)
    finally:
        await hermit.kill()
    assert "Traceback" not in hermit.output

    hermit.command = (programs / "python", "-c")
    assert await hermit.run(IMPORT_ALL) == (0, "")

    # Apart, since the extras raise some of the core's versions.
    extras = ("--extra", "assistant", "--extra", "s3")
    await uv_environment(tmp_path / "extras", *lowest, *extras, *libraries)
    hermit.command = (tmp_path / "extras/bin/python", "-c")
    assert await hermit.run(USE_EXTRAS) == (0, "")


async def use(hermit, model):
    assert {plugin["error"] for plugin in await hermit.ok("GET", "/api/plugins")} == {None}
    assert "/api/agents" in (await hermit.ok("GET", "/api/openapi.json"))["paths"]
    await hermit.add_agent(backend="openai", config=model.config)
    async with FakeTelegram() as telegram:
        await hermit.add_channel("telegram", telegram.config(mode="polling"))
        telegram.say("**Hi**")
        [turn] = await hermit.finished()
        assert [post.text for post in telegram.posts_in()] == ["You said: Hi"]

    jar = aiohttp.CookieJar(unsafe=True)
    async with aiohttp.ClientSession(cookie_jar=jar, raise_for_status=True) as browser:

        async def get(path):
            return await (await browser.get(hermit.url + path)).text()

        welcome = re.search(r"/welcome/\S+", hermit.output)[0]
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', await get(welcome))[1]
        form = {"username": "ada", "password": "correct horse battery"}
        await browser.post(hermit.url + welcome, data=form | {"csrfmiddlewaretoken": token})
        for path in ("/", "/agents/bot", "/agents/bot/edit", "/agents/bot/add-channel"):
            assert "Sign out" in await get(path)
        page = await get(f"/conversations/{turn['conversationId']}")
        assert "You said" in page
        assets = set(re.findall(r'"(/static/[^"]+\.(?:js|css))', page))
        assert any("htmx" in asset for asset in assets)
        for asset in assets:
            assert await get(asset)
