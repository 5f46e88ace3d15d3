"""What each release stored opens whole, and carries on where it was killed."""

import itertools
import json
import re
import shutil
import zipfile

import aiohttp
import pytest

from hermit.sdk.testing import until
from tests.fakes.telegram import GROUP, Post
from tests.releases import world as w

UNDER_WAY = ("queued", "running", "sending")
MOVING = {"runtimeStatus", "statusSince", "lastInboundAt", "lastSentAt", "lastAt", "lastSeenAt"}
MOVING |= {"sweptAt"}
"""What carrying on changes."""

pytestmark = pytest.mark.parametrize("release", w.RELEASES)


def unpack(release, database, folder):
    with zipfile.ZipFile(w.HERE / release / f"{database}.zip") as archive:
        archive.extractall(folder)
    return json.loads((folder / "facts.json").read_text())


def replay(telegram, recorded):
    telegram.chats = {chat["id"]: chat for chat in recorded["chats"]}
    telegram.posts = {post["id"]: Post(**post) for post in recorded["posts"]}
    telegram.update_ids = itertools.count(recorded["next_update"])
    telegram._ids = itertools.count(100_000)


def assert_kept(then, now, where):
    """Later releases may add fields and rows."""
    if isinstance(then, dict):
        unfinished = then.get("status") in UNDER_WAY
        for key in ("id", "text", "sender", "receivedAt") if unfinished else then.keys() - MOVING:
            assert_kept(then[key], now[key], f"{where}.{key}")
    elif isinstance(then, list) and then and isinstance(then[0], dict):
        key = next((key for key in ("id", "agentId") if key in then[0]), None)
        by_key = {row[key]: row for row in now} if key else now
        for position, row in enumerate(then):
            name = row[key] if key else position
            assert_kept(row, by_key[name], f"{where}[{name}]")
    else:
        assert now == then, where


async def signs_in(hermit):
    async with aiohttp.ClientSession(hermit.url, cookie_jar=aiohttp.CookieJar(unsafe=True)) as web:
        page = await web.get("/")
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', await page.text())[1]
        page = await web.post(page.url, data=w.OPERATOR | {"csrfmiddlewaretoken": token})
        return "Sign out" in await page.text()


@pytest.mark.parametrize("database", w.DATABASES)
@pytest.mark.parametrize("source", ["data folder", "backup"])
async def test_it_opens_whole_and_carries_on(release, database, source, tmp_path):
    facts = unpack(release, database, tmp_path)
    turns = facts["rest"]["agents/bot/turns"]
    assert len({turn["status"] for turn in turns}) == 9, "The recording has every status."
    async with w.World(tmp_path, database) as world:
        telegram, ann = world.telegram, world.ann
        replay(telegram, facts["telegram"])
        if source == "backup":
            shutil.rmtree(world.home)
            code, output = await world.hermit().run("restore", "--resume", tmp_path / "backup.zip")
            assert code == 0, output
            assert facts["rest"]["audit"].pop(0)["action"] == "installation.back_up"
        elif world.database_url:
            world.postgresql("pg_restore", tmp_path / "database.dump")
        shown = {chat: telegram.shown(chat) for chat in telegram.chats}
        hermit = await world.start()

        # What was under way ends, and nothing else is sent.
        assert len(await hermit.finished(len(turns))) == len(turns)
        assert shown[GROUP] == ["Let me think"] and shown[w.HALF_SENT][1:] == ["a" * 3000]
        shown[GROUP] = ["Answer 1 after 0: Ann: slow", "Answer 2 after 2: Ann: next"]
        shown[w.HALF_SENT] += ["b" * 3000, "c" * 3000, "report.txt"]
        assert {chat: telegram.shown(chat) for chat in telegram.chats} == shown
        assert telegram.posts_in(w.HALF_SENT)[-1].data == b"The report"

        # Everything that the release showed is still there.
        for path, then in facts["rest"].items():
            assert_kept(then, await hermit.ok("GET", f"/api/{path}"), path)
        [picture] = [turn for turn in turns if turn["text"] == "Héllo ☃"]
        url = f"{hermit.url}/api/turns/{picture['id']}/files/0"
        async with aiohttp.request("GET", url, headers=bearer(facts["key"])) as response:
            assert await response.read() == w.PICTURE
        found = await until(lambda: hermit.ok("GET", "/api/turns?q=Héllo"))
        assert [turn["id"] for turn in found] == [picture["id"]]
        assert await signs_in(hermit)

        # History, memory, approvals, blocks, the takeover and Retry all still hold.
        [failed] = [turn for turn in turns if turn["status"] == "failed"]
        await hermit.ok("POST", f"/api/agents/bot/turns/{failed['id']}/retry")
        for user in (w.ANSWERED, w.WAITING, w.BLOCKED, w.TAKEN_OVER):
            telegram.say("Later", user)
        await hermit.finished(len(turns) + 4)
        shown[w.ANSWERED].append("Answer 2 after 2: Later")
        shown[w.FAILED].append("Answer 1 after 0: fail")
        assert {chat: telegram.shown(chat) for chat in telegram.chats} == shown

        # The slot's token, the model's key, and the room keys.
        session = "/api/agents/model/sessions/terminal:me/messages?wait=true"
        answer = await hermit.ok("POST", session, {"text": "Hi"}, token=facts["slot"])
        assert answer["text"] == "You said: Hi"
        matrix = facts["matrix"]
        ann.client.restore_login(*matrix["ann"])
        read = await ann.reads(matrix["bot"], matrix["room"], "while down")
        assert read == ["You said: one", "You said: while down"]
        assert "Traceback" not in hermit.output


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


async def test_its_export_imports_with_nothing_to_change(release, process, tmp_path):
    unpack(release, "sqlite", tmp_path / "recorded")
    code, output = await process.run("restore", tmp_path / "recorded/backup.zip")
    assert code == 0, output
    await process.start()
    body = {"file": (tmp_path / "recorded/agents.yaml").read_text()}
    outcomes = await process.ok("POST", "/api/import", body)
    assert [outcome["action"] for outcome in outcomes] == ["keep"] * 5
