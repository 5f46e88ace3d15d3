"""Records what a release stores, and its docs: `python -m tests.releases.record CHECKOUT VERSION`.

Run it once for each format version. What it writes is never changed afterwards.
"""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
import tempfile
import zipfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from hermit.sdk.testing import until  # noqa: E402
from tests.fakes.telegram import GROUP  # noqa: E402
from tests.plugins.matrix.people import PASSWORD  # noqa: E402
from tests.releases import world as w  # noqa: E402

FOR_EVER = 200 * 365 * 86400
AGENT = """
import asyncio
import os

from hermit.sdk import AgentBackend, File


async def run(config, request, http):
    count = request.memory["count"] = request.memory.get("count", 0) + 1
    if os.environ.get("RECORDING") and "fail" in request.text:
        raise ValueError("Out of order")
    if os.environ.get("RECORDING") and "slow" in request.text:
        yield "Let me think"
        await asyncio.Future()
    if "long" in request.text:
        assert os.environ.get("RECORDING"), "The stored answer was asked for again."
        yield "\\n\\n".join(letter * 3000 for letter in "abc")
        yield File("report.txt", "text/plain", b"The report")
    else:
        yield f"Answer {count} after {len(request.history)}: {request.text.splitlines()[-1]}"


backend = AgentBackend(key="desk", display_name="Desk", run=run, accepts=lambda *_: True)
"""
LISTS = [
    *("agents", "operators", "api-keys", "audit", "conversations"),
    *("settings/retention", "settings/alerts"),
    *(f"agents/{id}/{part}" for id in ("bot", "model") for part in ("channels", "senders")),
    *(f"agents/{id}/turns" for id in ("bot", "model")),
]


def released(checkout, lifetime):
    """The release's own code, but for how long a reply stays due, which a recording outlives."""
    code = (
        f"from agents.ledger import arrivals; arrivals.REPLY_LIFETIME = {lifetime};"
        f"import hermit.cli; assert hermit.cli.__file__.startswith({str(checkout)!r});"
        "hermit.cli.main()"
    )
    path = os.pathsep.join(map(str, [checkout, *checkout.glob("plugins/*")]))
    return {"command": (sys.executable, "-c", code), "PYTHONPATH": path, "RECORDING": "1"}


async def furnish(world, hermit):
    """Gives the tokens."""
    await hermit.add_agent(backend="desk", access="private", name="Désk", senderRateLimit=20)
    model = {"base_url": "http://model.test/v1", "model": "small", "api_key": w.MODEL_KEY}
    await hermit.add_agent("model", "openai", config=model)
    await hermit.add_channel("telegram", world.telegram.config(api_base="http://telegram.test"))
    days = dict.fromkeys(("turnDays", "fileDays", "strangerDays", "auditDays"), 0)
    await hermit.ok("PATCH", "/api/settings/retention", days)
    await hermit.ok("PATCH", "/api/settings/alerts", {"downMinutes": 7})
    await hermit.ok("POST", "/api/operators", w.OPERATOR | {"username": "first", "isAdmin": True})
    await hermit.ok("POST", "/api/operators", w.OPERATOR | {"roles": {"bot": "owner"}})
    key = {"name": "Reports", "scope": "agents", "roles": {"bot": "viewer"}}
    slot = await hermit.ok("POST", "/api/agents/model/channels", {"namespace": "terminal"})
    return {"key": (await hermit.ok("POST", "/api/api-keys", key))["token"], "slot": slot["token"]}


async def talk_on_matrix(world, hermit):
    bot, ann = w.Person(world.synapse), world.ann
    await bot.client.register("bot", PASSWORD)
    await bot.client.close()
    config = {"base_url": "http://matrix.test", "access_token": bot.client.access_token}
    await hermit.add_channel("matrix", config, agent="model")
    await ann.sign_up("Ann")
    room = await ann.open_room(bot.id, encrypted=True)
    await ann.sees_join(room, bot.id)
    await ann.say(room, "one")
    await ann.reads(bot.id, room, "one")
    await hermit.finished(agent="model")
    session = [ann.id, ann.client.device_id, ann.client.access_token]
    return {"bot": bot.id, "room": room, "ann": session}


async def talk_on_telegram(world, hermit):
    telegram = world.telegram

    async def say(text, user, **fields):
        count = len(await hermit.turns())
        telegram.say(text, user, **fields)
        return (await hermit.finished(count + 1))[count]

    for user in (w.ANSWERED, w.FAILED, w.STOPPED, w.WAITING, w.BLOCKED, w.HALF_SENT, w.TAKEN_OVER):
        await say("Let me in", user)
        if user != w.WAITING:
            await hermit.set_sender(user, "blocked" if user == w.BLOCKED else "allowed")
    await say("Again", w.BLOCKED)
    await say("Before", w.ANSWERED)
    await say("/new", w.ANSWERED)
    await say("Héllo ☃", w.ANSWERED, photo=telegram.photo(w.PICTURE))
    await say("fail", w.FAILED)
    await say("Chatter", w.ANSWERED, chat=GROUP)
    telegram.say("slow", w.STOPPED)
    await until(lambda: "Let me think" in telegram.shown(w.STOPPED))
    telegram.say("/stop", w.STOPPED)
    await until(lambda: "Stopped." in telegram.shown(w.STOPPED))
    chat = f"/api/conversations/{(await say('Help', w.TAKEN_OVER))['conversationId']}"
    await hermit.ok("POST", f"{chat}/take-over")
    await hermit.ok("POST", f"{chat}/messages", {"text": "A person here."})
    await say("Thanks", w.TAKEN_OVER)

    # Left unfinished: one running with a preview, one queued behind it, and one half sent.
    telegram.say("@hermit_test_bot slow", w.ANSWERED, chat=GROUP)
    await until(lambda: telegram.shown(GROUP))
    telegram.say("@hermit_test_bot next", w.ANSWERED, chat=GROUP)
    second_part = telegram.hold("sendMessage", skip=1)
    telegram.say("long", w.HALF_SENT)
    await second_part.reached.wait()


async def record(checkout, database, folder):
    async with w.World(folder, database) as world:
        telegram = world.telegram
        (world.home / "agents").mkdir(parents=True)
        (world.home / "agents/desk.py").write_text(AGENT)
        (world.home / "config.json").write_text('{"channelPackages": ["hermit-channel-matrix"]}')
        hermit = await world.start(**released(checkout, -1))
        facts = await furnish(world, hermit)
        await hermit.ok("PATCH", "/api/agents/bot", {"access": "public"})
        telegram.say("Too late", w.EXPIRED)
        await hermit.finished()
        await hermit.ok("PATCH", "/api/agents/bot", {"access": "private"})
        await world.kill()

        hermit = await world.start(**released(checkout, FOR_EVER))
        facts["matrix"] = await talk_on_matrix(world, hermit)
        await talk_on_telegram(world, hermit)
        for command in (("backup", folder / "backup.zip"), ("export", folder / "agents.yaml")):
            code, output = await hermit.run(*command)
            assert code == 0, output
        facts["rest"] = {path: await hermit.ok("GET", f"/api/{path}") for path in LISTS}
        await world.kill()
        # With a room key that only the stored session has.
        await world.ann.say(facts["matrix"]["room"], "while down")

        facts["telegram"] = {
            "chats": list(telegram.chats.values()),
            "posts": [asdict(post) | {"data": None} for post in telegram.posts.values()],
            "next_update": next(telegram.update_ids),
        }
        (folder / "facts.json").write_text(json.dumps(facts, indent=1))
        if world.database_url:
            world.postgresql("pg_dump", "--format=custom", f"--file={folder / 'database.dump'}")
    with closing(sqlite3.connect(folder / "matrix/synapse.db")) as synapse:
        synapse.execute("VACUUM")
    for leftover in (*folder.glob("*.log"), folder / "matrix/log", folder / "matrix/config.yaml"):
        leftover.unlink()
    shutil.rmtree(world.home / "agents/__pycache__", ignore_errors=True)


def pack(target, folder, pattern):
    with zipfile.ZipFile(target, "x", zipfile.ZIP_LZMA) as archive:
        for path in sorted(folder.rglob(pattern)):
            archive.write(path, path.relative_to(folder))


async def main(checkout, version):
    (target := w.HERE / version).mkdir(exist_ok=True)
    for database in w.DATABASES:
        with tempfile.TemporaryDirectory() as folder:
            await record(checkout, database, Path(folder))
            pack(target / f"{database}.zip", Path(folder), "*")
    pack(target / "docs.zip", checkout / "docs", "*.md")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve(), sys.argv[2]))
