import pytest
from django.apps import apps
from django.db import connection

from agents.models import Conversation, Turn
from hermit.operations import dumps
from hermit.orm import run_orm
from hermit.sdk import File, Group, Remark, Sender
from hermit.sdk.testing import until
from tests.support.indexing import all_indexed

pytestmark = pytest.mark.usefixtures("prompt_indexing")

TEAM = Group("team", "Team")
ANN = Sender("ann", "Quillon")
BOT = Sender("first-bot", "Helper", is_bot=True)


async def erase(hermit, user_id):
    [row] = [row for row in await hermit.senders() if row["channelUserId"] == user_id]
    return await hermit.ok("DELETE", f"/api/agents/bot/senders/{row['id']}")


def everything():
    """Unsealed."""
    tables = connection.introspection.table_names()
    models = [model for model in apps.get_models() if model._meta.db_table in tables]
    return str([list(model.objects.values()) for model in models]).lower()


async def test_nothing_of_a_person_is_left(hermit, chat, agent, channel, settings, tmp_path):
    file = File(name="a.txt", media_type="text/plain", data=b"a")
    agent.will("Noted", file, lambda request: request.memory.update(fact="zebrafish"))
    await chat.say("zebrafish alone", sender=ANN)
    await hermit.finished()
    agent.will("Seen", lambda request: request.memory.update(fact="zebrafish"))
    await chat.say("zebrafish together", sender=ANN, group=TEAM, mentioned=True)
    await hermit.finished(2)
    agent.will("Agreed")
    quoted = Remark(ANN, "zebrafish\ntogether zebrafish")
    await chat.say("Me too", "bob", group=TEAM, mentioned=True, quoted=quoted)
    await hermit.finished(3)
    await chat.say("Bob's own", "bob", chat="bob")
    await hermit.finished(4)
    await hermit.set_sender("ann")
    await all_indexed()
    assert "zebrafish" in Turn.objects.get(text="Me too").context

    assert await erase(hermit, "ann") == {"turns": 2}
    assert "zebrafish" not in everything() and "quillon" not in everything()
    assert not list(settings.MEDIA_ROOT.glob("*/*"))
    assert sorted(turn["text"] for turn in await hermit.turns()) == ["Bob's own", "Me too"]
    assert len(await hermit.ok("GET", "/api/turns?q=too")) == 1
    if connection.vendor == "sqlite":
        await run_orm(dumps.dump, tmp_path / "copy")
        assert b"ebrafish" not in (tmp_path / "copy").read_bytes()


async def test_a_running_turn_is_stopped_and_the_group_goes_on(hermit, chat, agent, channel):
    agent.will_pause("Thinking")
    await chat.say("Mine", group=TEAM, mentioned=True)
    await until(lambda: agent.running)
    await chat.say("Next", "bob", group=TEAM, mentioned=True)
    await erase(hermit, "ann")
    [turn] = await hermit.finished()
    assert (turn["text"], turn["status"], agent.cancelled) == ("Next", "answered", 1)


async def test_a_block_stays(hermit, chat, channel):
    await chat.say("Hi")
    await hermit.finished()
    await hermit.set_sender("ann", "blocked")
    await erase(hermit, "ann")
    [row] = await hermit.senders()
    assert (row["status"], row["displayName"]) == ("blocked", "")


async def test_a_group_goes_with_its_threads(hermit, chat, channel):
    await chat.say("One", group=TEAM, mentioned=True)
    await chat.say("Two", chat="team:thread", group=TEAM, mentioned=True)
    await chat.say("Elsewhere", group=Group("other"), mentioned=True)
    await hermit.finished(3)
    assert await erase(hermit, "team") == {"turns": 2}
    assert Conversation.objects.get().session == "chat:other"


async def ask_in_team(hermit, chat, agent, text, answer, /, **fields):
    count = len(await hermit.turns())
    agent.will(answer)
    await chat.say(text, **{"user": "bob", "group": TEAM, "mentioned": True} | fields)
    await hermit.finished(count + 1)
    return repr(agent.requests[-1])


@pytest.fixture
def thread(chat):
    """What the platform says was written earlier in any thread."""
    remarks = []

    async def thread_history(address):
        return remarks

    chat.options["thread_history"] = thread_history
    return remarks


async def test_stored_quotes_of_answers_to_them_go(thread, hermit, chat, agent, channel):
    answer = "1. Your **zebra**fish is [ill](https://vet.example)\n1. 请**喂**斑马鱼"
    to_her, to_him = Remark(BOT, "1. Your zebrafish is ill\n2. 请喂斑马鱼"), Remark(BOT, "At noon.")
    await ask_in_team(hermit, chat, agent, "Is it ill?", answer, sender=ANN)
    await ask_in_team(hermit, chat, agent, "Lunch?", "At noon.")
    await ask_in_team(hermit, chat, agent, "Oh no", "Indeed", quoted=to_her)
    await ask_in_team(hermit, chat, agent, "Where?", "Here", quoted=to_him)
    thread += [to_her, to_him]
    await ask_in_team(hermit, chat, agent, "Sum up", "No", chat="team:1", thread=True)
    await chat.say("Aside", "bob", chat="team:2", group=TEAM, quoted=Remark(ANN, "My zebrafish"))

    await erase(hermit, "ann")
    assert "zebra" not in everything() and "斑马鱼" not in everything()
    for place in ("team", "team:1"):
        asked = await ask_in_team(hermit, chat, agent, "And now?", "Fine", chat=place)
        assert "zebra" not in asked and "Helper: At noon." in asked


async def test_later_quotes_are_not_passed_on(thread, hermit, chat, agent, channel):
    await ask_in_team(hermit, chat, agent, "My zebrafish?", "Your balance is 42.", sender=ANN)
    await ask_in_team(hermit, chat, agent, "And mine?", "Your balance is **30**.")
    await erase(hermit, "ann")
    await hermit.restart()
    erased = [Remark(ANN, "My zebrafish?"), Remark(BOT, "Your balance is 42.")]
    others = [Remark(BOT, "Your balance is 30."), Remark(Sender("cy", "Cy"), "Never stored")]
    for remark in (*erased, *others):
        await ask_in_team(hermit, chat, agent, "What?", "Nothing", quoted=remark)
        assert (remark.text in agent.texts[-1]) == (remark in others)
    assert "quote_withheld" in [step["step"] for step in (await hermit.turns())[1]["timeline"]]
    thread += [*erased, *others]
    await ask_in_team(hermit, chat, agent, "Sum up", "No", chat="team:1", thread=True)
    assert [remark for remark in thread if remark.text in agent.texts[-1]] == others

    await ask_in_team(hermit, chat, agent, "I am back", "Welcome", sender=ANN)
    await ask_in_team(hermit, chat, agent, "Who?", "She", quoted=Remark(ANN, "I am back"))
    assert "[In reply to: Quillon: I am back]" in agent.texts[-1]


async def test_a_turn_at_work_does_not_store_their_words_afterwards(hermit, chat, agent, channel):
    await ask_in_team(hermit, chat, agent, "My zebrafish", "Noted", sender=ANN)
    gate = agent.will_pause("Well", lambda request: request.memory.update(said=request.text))
    await chat.say("What?", "bob", group=TEAM, mentioned=True, quoted=Remark(ANN, "My zebrafish"))
    await until(lambda: agent.running)
    await erase(hermit, "ann")
    gate.set()
    [turn] = await hermit.finished()
    assert turn["status"] == "answered" and "zebrafish" not in everything()


async def test_a_quote_in_a_joined_message_goes_too(hermit, chat, agent, channel):
    await hermit.ok("PATCH", "/api/agents/bot", {"joinMessages": True})
    agent.otherwise, fields = lambda request: ["Seen"], {"group": TEAM, "mentioned": True}
    gate = agent.will_pause("", "Seen")
    await chat.say("zebrafish", sender=ANN, **fields)
    await chat.say("Well", "bob", **fields)
    await chat.say("Me too", "bob", quoted=Remark(Sender("ann", "Old name"), "zebrafish"), **fields)
    gate.set()
    await hermit.finished(3)
    assert "zebrafish" in Turn.objects.get(text="Well").context
    await erase(hermit, "ann")
    assert "zebrafish" not in everything()
