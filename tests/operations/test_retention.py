import itertools

import pytest
from django.db.models import F

from agents.models import Conversation, Sender, Turn
from hermit.accounts.models import AuditEvent
from hermit.operations import retention, services
from hermit.operations.models import Retention
from hermit.orm import run_orm
from hermit.sdk import File, Group
from hermit.sdk.testing import until
from tests.support.indexing import all_indexed

pytestmark = pytest.mark.usefixtures("prompt_indexing")


def let_pass(days):
    columns = {
        Turn: ("received_at", "finished_at"),
        Conversation: ("last_at",),
        Sender: ("last_seen_at",),
        AuditEvent: ("at",),
        Retention: ("swept_at",),
    }
    for model, names in columns.items():
        model.objects.update(**{name: F(name) - days * 24 * 3600 for name in names})


async def sweep():
    return await run_orm(lambda: list(retention.sweep()))


def texts():
    return sorted(Turn.objects.values_list("text", flat=True))


async def test_each_kind_goes_at_its_default_age(hermit, chat, agent, channel, settings):
    agent.will("Here", File(name="a.txt", media_type="text/plain", data=b"a"))
    await chat.say("approved", "ann")
    await chat.say("guest", "gus")
    await hermit.finished(2)
    await hermit.set_sender("ann")
    await hermit.ok("PATCH", "/api/agents/bot", {"access": "private"})
    await chat.say("stranger", "sam")
    await chat.say("blocked", "bob")
    await hermit.finished(4)
    await hermit.set_sender("bob", "blocked")

    let_pass(29)
    await sweep()
    assert len(texts()) == 4 and list(settings.MEDIA_ROOT.glob("*/*"))

    let_pass(2)
    await sweep()
    assert texts() == ["approved", "guest"]
    assert not list(settings.MEDIA_ROOT.glob("*/*"))
    assert (await hermit.turns())[0]["files"] == []
    assert {row["channelUserId"] for row in await hermit.senders()} == {"ann", "gus", "bob"}
    assert Conversation.objects.count() == 2

    let_pass(60)
    await sweep()
    assert not (texts() or Conversation.objects.exists())
    assert {row["channelUserId"] for row in await hermit.senders()} == {"ann", "bob"}
    assert AuditEvent.objects.exists()

    let_pass(275)
    await sweep()
    assert not AuditEvent.objects.exists()


async def test_pending_turns_and_the_alert_chat_stay(hermit, chat, agent, channel, monkeypatch):
    monkeypatch.setattr("hermit.operations.expiry.BATCH", 2)
    monkeypatch.setattr("hermit.operations.expiry.WINDOW", 3)
    alerts = {"chat": {"channelId": channel["id"], "to": "ops"}}
    await hermit.ok("PATCH", "/api/settings/alerts", alerts)
    for number in range(7):
        await chat.say(f"old {number}", "ops")
    await hermit.finished(7)
    gate = agent.will_pause("Still", " here")
    await chat.say("running")
    await chat.say("queued")
    let_pass(400)
    assert max(await sweep()) == 2
    assert texts() == ["", "queued", "running"]
    assert Turn.objects.get(text="").envelope["address"] == {"chat": "ops"}
    gate.set()
    await until(lambda: chat.shown() == ["Still here", "You said: queued"])


@pytest.fixture
def prompt_sweeps(monkeypatch):
    monkeypatch.setattr(services, "RETENTION_SECONDS", 0.05)


async def test_the_policy_holds_in_the_background(prompt_sweeps, hermit, chat, channel):
    await hermit.ok("PATCH", "/api/settings/retention", {"turnDays": 0})
    await chat.say("Hi")
    await hermit.finished()
    await until(lambda: Retention.current().swept_at)  # or its end would put off the next one
    let_pass(5000)
    await until(lambda: not AuditEvent.objects.exists())
    assert texts() == ["Hi"]
    changed = await hermit.ok("PATCH", "/api/settings/retention?confirm=true", {"turnDays": 7})
    assert (changed["turnDays"], changed["fileDays"]) == (7, 30)
    await until(lambda: not texts())


async def one_of_each(hermit, chat, agent):
    """Ann is approved and got a picture, Gus was a guest, and Sam and a group wait."""
    agent.will("Here", File(name="a.png", media_type="image/png", data=b"picture"))
    await chat.say("zebrafish", "ann")
    await hermit.finished()
    await chat.say("guest", "gus")
    await hermit.finished(2)
    await hermit.set_sender("ann")
    await hermit.ok("PATCH", "/api/agents/bot", {"access": "private"})
    await chat.say("stranger", "sam", group=Group("crowd"), mentioned=True)
    turns = await hermit.finished(3)
    await all_indexed()
    return turns


@pytest.mark.parametrize(
    "messages, files, strangers", list(itertools.product((7, 30, 0), repeat=3))
)
async def test_no_period_shortens_another(
    hermit, chat, agent, channel, settings, messages, files, strangers
):
    first, *_ = await one_of_each(hermit, chat, agent)
    policy = {"turnDays": messages, "fileDays": files, "strangerDays": strangers}
    await hermit.ok("PATCH", "/api/settings/retention", policy)
    for days, age in ((12, 12), (20, 32)):
        let_pass(days)
        await sweep()
        has_messages, has_files, has_strangers = (not 0 < each < age for each in policy.values())
        kept = ["guest", "zebrafish"] * has_messages + ["stranger"] * has_strangers
        assert list(filter(None, texts())) == sorted(kept)
        assert Turn.objects.count() == len(kept) + (has_files and not has_messages)
        assert bool(await hermit.ok("GET", "/api/turns?q=zebrafish")) == has_messages
        download = await hermit.call("GET", f"/api/turns/{first['id']}/files/0")
        assert download.status == (200 if has_files else 404)
        assert len(list(settings.MEDIA_ROOT.glob("*/*"))) == has_files
        people = {"ann", *["gus"] * (has_messages or has_strangers)}
        people |= {"sam", "crowd"} if has_strangers else set()
        assert {row["channelUserId"] for row in await hermit.senders()} == people


async def test_the_agent_forgets_a_message_whose_file_stays(hermit, chat, agent, channel):
    file = File(name="a.png", media_type="image/png", data=b"picture")
    agent.will("Here", file, lambda request: request.memory.update(fact="zebrafish"))
    await chat.say("zebrafish")
    await hermit.finished()
    await hermit.ok("PATCH", "/api/settings/retention", {"turnDays": 7})
    let_pass(12)
    await sweep()
    await chat.say("Again")
    old, _ = await hermit.finished(2)
    assert (old["text"], old["reply"], old["files"][0]["name"]) == ("", None, "a.png")
    assert not (agent.requests[-1].history or agent.requests[-1].memory)
    assert agent.requests[0].session != agent.requests[1].session


async def test_shortening_says_what_would_go_and_asks(hermit, chat, agent, channel):
    await one_of_each(hermit, chat, agent)
    let_pass(12)
    path, shorter = "/api/settings/retention", {"turnDays": 7, "fileDays": 7, "strangerDays": 7}
    refused = await hermit.call("PATCH", path, shorter)
    assert refused.status == 409
    going = "2 messages, 1 file, 1 blocked message and 3 strangers"
    assert going in refused.body["error"]["message"]
    assert (await hermit.ok("GET", path))["turnDays"] == 90
    await hermit.ok("PATCH", path, {"turnDays": 0, "fileDays": 13})
    assert (await hermit.call("PATCH", path, {"turnDays": 7})).status == 409
    await hermit.ok("PATCH", f"{path}?confirm=true", shorter)
    await sweep()
    assert not texts() and Sender.objects.count() == 1


async def test_a_row_that_stays_for_its_file_loses_the_joined_text(hermit, chat, agent, channel):
    await hermit.ok("PATCH", "/api/agents/bot", {"joinMessages": True})
    gate = agent.will_pause("", "Done")
    agent.will("Here", File(name="a.txt", media_type="text/plain", data=b"a"))
    for text in ("first", "second", "zebrafish"):
        await chat.say(text)
    gate.set()
    await hermit.finished(3)
    await hermit.ok("PATCH", "/api/settings/retention?confirm=true", {"turnDays": 7})
    let_pass(8)
    await sweep()
    [row] = Turn.objects.values()
    assert "zebrafish" not in str(row)
