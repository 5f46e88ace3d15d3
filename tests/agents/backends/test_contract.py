"""What every backend owes the gateway, checked through it over real sockets."""

import asyncio
import base64
import sys
from functools import partial

import pytest
from google.protobuf.json_format import MessageToDict

from agents import backends
from agents.backends import wire
from hermit.gateway.turns import agent_call
from hermit.sdk import AgentRequest, Failed, Sender
from hermit.sdk.testing import until
from tests.fakes.agents import GARBAGE, KEY, A2AAgent, AgUiAgent, Script, Service
from tests.fakes.model import CUT, ENDLESS, FakeModel
from tests.support.notices import APOLOGY

RELAY = """
from hermit.sdk import AgentBackend, Config, Secret

class Settings(Config):
    api_key: Secret

def run(config, request, http):
    return peer.answer(request)

def accepts(config, media_type):
    return media_type.startswith("image/")

backend = AgentBackend(
    key="", display_name="Relay", config_model=Settings, run=run, accepts=accepts
)
"""


class PythonPeer(Script):
    config = {"api_key": KEY}
    api_key = KEY
    down = False

    async def __aenter__(self):
        self.down, self._loop = False, asyncio.get_running_loop()
        return self

    async def __aexit__(self, *exc):
        self.down = True

    async def wait(self, gate):
        """The agent has a loop of its own, which an event that the test sets would not wake."""
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(gate.wait(), self._loop))

    async def answer(self, request):
        if self.down:
            yield Failed("Could not connect to the database.", unavailable=True)
            return
        if self.api_key != KEY:
            raise PermissionError(f"401: bad key {KEY}")
        self.requests.append(request)
        async for step in self.play(request.text):
            if step is CUT:
                raise ConnectionResetError("The connection was cut.")
            yield step


def _from_model(body):
    return [message["content"] for message in body["messages"][1:-1]]


PEERS = {
    "openai": (partial(FakeModel, KEY), _from_model),
    "assistant": (partial(FakeModel, KEY), _from_model),
    "http": (Service, lambda body: [entry["text"] for entry in body["history"]]),
    "ag-ui": (AgUiAgent, lambda given: [message.content for message in given.messages[:-1]]),
    "python": (PythonPeer, lambda request: [entry.text for entry in request.history]),
    "a2a": (A2AAgent, None),
}
FIELDS = {
    "http": lambda body: body,
    "ag-ui": lambda given: given.forwarded_props["hermit"],
    "a2a": lambda message: MessageToDict(message.metadata)["hermit"],
}


def test_the_suite_covers_every_backend_that_can_be_scripted():
    assert PEERS.keys() - {"python"} == backends.BUILT_IN.keys() - {"echo"}


@pytest.fixture(params=PEERS)
def kind(request):
    return request.param


@pytest.fixture
async def peer(kind, eager_previews, bot, folder):
    async with PEERS[kind][0]() as server:
        if kind == "python":
            (folder / "python.py").write_text(RELAY)
            backends.get("python")
            sys.modules["hermit_agent_python"].peer = server
        server.channel = await bot.start(kind, server.config)
        yield server


@pytest.mark.parametrize("kind", sorted(PEERS.keys() - {"python"}))
@pytest.mark.parametrize(
    "pieces",
    [["<think>plan</think>\n\nHi"], ["<thin", "king>plan</", "thinking>", "Hi"]],
    ids=["whole", "cut"],
)
async def test_reasoning_in_tags_stays_out_of_the_chat(bot, chat, peer, pieces):
    peer.will(*pieces)
    assert (await bot.ask())["reply"] == "Hi"
    assert chat.shown() == ["Hi"]


async def test_echo_answers_with_the_text(bot):
    await bot.start("echo")
    assert (await bot.ask("Héllo 🌍"))["reply"] == "Héllo 🌍"


async def test_it_answers(peer, bot, chat):
    turn = await bot.ask("Héllo 🌍")
    assert (turn["status"], turn["reply"]) == ("answered", "You said: Héllo 🌍"), turn["reason"]
    assert chat.shown() == ["You said: Héllo 🌍"]


async def test_text_shows_before_the_answer_is_complete(peer, hermit, chat):
    peer.will("First words", gate := asyncio.Event(), " and the rest.")
    await chat.say("Hello")
    await until(lambda: chat.shown() and chat.shown()[0].startswith("First words"))
    gate.set()
    await hermit.finished()
    assert chat.shown() == ["First words and the rest."]


async def test_a_conversation_continues_until_new_and_is_its_own(peer, kind, bot):
    await bot.ask("One")
    await bot.ask("Two")
    await bot.ask("Other", user="bob")
    await bot.ask("/new")
    await bot.ask("Three")
    if history := PEERS[kind][1]:
        assert [history(each) for each in peer.requests] == [[], ["One", "You said: One"], [], []]
    else:
        one, two, other, three = (message.context_id for message in peer.requests)
        assert one == two and len({one, other, three}) == 3


def as_sent(request):
    """All of a request as text, in which a file's bytes are "PICTURE"."""
    if isinstance(request, AgentRequest):
        files = [*(file for entry in request.history for file in entry.files), *request.files]
        return f"{request.history} {request.text} {'PICTURE ' * len(files)}"
    return str(request).replace(base64.b64encode(b"PICTURE").decode(), "PICTURE")


async def test_a_picture_stays_in_view_or_is_sent_once(attach, peer, kind, bot):
    for _ in range(3):
        peer.will("OK")
    await bot.ask("Look", id="first", attachments=attach("a.png", "image/png", "PICTURE"))
    await bot.ask("And in its corner?")
    await bot.ask("This one", quoted_id="first")
    counts = [as_sent(each).count("PICTURE") for each in peer.requests]
    assert counts == ([1, 0, 0] if kind == "a2a" else [1, 1, 1])


@pytest.mark.parametrize("kind", ["openai", "ag-ui"])
async def test_a_server_that_keeps_history_gets_each_file_once(attach, peer, hermit, bot):
    await hermit.ok("PATCH", "/api/agents/bot", {"config": {"keeps_history": True}})
    for _ in range(3):
        peer.will("OK")
    files = attach("a.png", "image/png", "PICTURE") + attach("b.txt", "text/plain", "zebrafish")
    await bot.ask("Look", id="first", attachments=files)
    await bot.ask("And in its corner?")
    await bot.ask("This one", quoted_id="first")
    for content in ("PICTURE", "zebrafish"):
        assert [as_sent(each).count(content) for each in peer.requests] == [1, 0, 0]


async def test_it_gets_what_came_during_a_takeover(attach, peer, hermit, bot):
    chat = f"/api/conversations/{(await bot.ask())['conversationId']}"
    await hermit.ok("POST", f"{chat}/take-over")
    await bot.ask("", attachments=attach("a.png", "image/png", "PICTURE"))
    await hermit.ok("POST", f"{chat}/messages", {"text": "Thank you."})
    await hermit.ok("POST", f"{chat}/hand-back")
    assert (await bot.ask("What was it?"))["status"] == "answered"
    sent = as_sent(peer.requests[-1])
    assert sent.count("PICTURE") == sent.count("Thank you.") == 1


async def test_a_document_is_text_and_no_file_types_means_none(attach, peer, kind, hermit, bot):
    if kind != "python":
        await hermit.ok("PATCH", "/api/agents/bot", {"config": {"file_types": "image/png"}})
    peer.will("OK")
    await bot.ask("Read", attachments=attach("a.csv", "text/csv", "zebrafish;3"))
    assert "> zebrafish;3" in as_sent(peer.requests[0])
    if kind != "python":
        await hermit.ok("PATCH", "/api/agents/bot", {"config": {"file_types": ""}})
        turn = await bot.ask("And this", attachments=attach("b.csv", "text/csv", "zebrafish;4"))
        assert "zebrafish" not in as_sent(peer.requests[1]) and turn["files"] == []


async def test_try_again_reaches_it_with_the_question(peer, bot):
    peer.will(), peer.will()
    assert (await bot.ask("What is 6 times 7?"))["status"] == "failed"
    await bot.ask("Try again")
    assert "What is 6 times 7?" in as_sent(peer.requests[-1])


async def test_a_half_answer_is_in_its_history(peer, hermit, chat, bot):
    peer.will("Once upon", asyncio.Event())
    await chat.say("A story")
    await until(lambda: chat.shown() and chat.shown()[0].startswith("Once upon"))
    await bot.ask("/stop")
    await bot.ask("Go on")
    assert "A story" in (sent := as_sent(peer.requests[-1])) and "Once upon" in sent


async def test_it_is_told_who_is_asking_and_when(peer, kind, bot):
    sender = Sender("ann", "Ann", username="ann1", language="de", email="a@x.org", phone="+49")
    await bot.ask(sender=sender, sent_at=1_700_000_000)
    [given] = peer.requests
    if kind in ("openai", "assistant"):
        assert peer.system.startswith("Today is Tuesday, 2023-11-14 (UTC). This is a chat on chat.")
        assert '"Ann"' in peer.system and "a@x.org" not in str(given)
    elif kind == "python":
        assert (given.sent_at, given.sender.phone) == (1_700_000_000, "+49")
    else:
        fields = FIELDS[kind](given)
        assert fields["sentAt"] == "2023-11-14T22:13:20Z"
        more = {"username": "ann1", "language": "de", "email": "a@x.org", "phone": "+49"}
        assert fields["sender"] == {"id": "ann", "name": "Ann", **more}


async def test_a_picture_in_the_text_is_sent_as_one(sent_files, peer, hermit, chat):
    data = base64.b64encode(picture := bytes(range(256)) * 3).decode()
    start = f"A cat: ![cat](data:image/png;base64,{data[:500]}"
    peer.will(start, gate := asyncio.Event(), f"{data[500:]}) Nice?")
    await chat.say("Draw")
    await until(chat.shown)
    assert "A cat:" in chat.shown()[0] and data[:20] not in chat.shown()[0]
    gate.set()
    assert (await hermit.finished())[0]["reply"] == "A cat:  Nice?"
    assert sent_files == [("picture.png", "image/png", picture)]


async def test_a_slow_agent_fails_in_time_and_is_cancelled(peer, hermit, bot):
    await bot.ask("The first turn loads the SDK.")
    await hermit.ok("PATCH", "/api/agents/bot", {"timeoutSeconds": 1})
    peer.will(asyncio.Event())
    turn = await bot.ask()
    assert (turn["status"], turn["reason"]) == ("failed", "The agent did not finish within 1 s.")
    await until(lambda: peer.running == 0)


async def test_a_stuck_agent_delays_no_other_and_stop_cancels_it(peer, hermit, chat, bot):
    peer.will("Working", asyncio.Event())
    await chat.say("Hello")
    await until(chat.shown)
    await hermit.add_agent("other", "echo")
    mine = chat.contexts[-1]
    await hermit.add_channel("chat", {"token": "second-bot:secret"}, agent="other")
    await chat.say("Quick", user="bob")
    assert (await hermit.finished(agent="other"))[0]["reply"] == "Quick"
    await chat.say("/stop", ctx=mine)
    assert (await hermit.finished(2))[0]["status"] == "stopped"
    await until(lambda: peer.cancelled == 1 and peer.running == 0)
    assert (await bot.ask("Again", ctx=mine))["status"] == "answered"


async def test_an_agent_that_is_down_is_waited_for(peer, hermit, chat):
    await peer.__aexit__()
    await chat.say("Hello")
    assert "Could not connect" in (await hermit.agent_is_down())["cause"]
    assert not chat.shown()

    await peer.__aenter__()
    await hermit.ok("PATCH", "/api/agents/bot", {"config": peer.config})
    await hermit.finished()
    assert chat.shown() == ["You said: Hello"]


async def test_half_an_answer_is_a_failure_and_is_not_asked_for_again(peer, hermit, chat):
    peer.will("Half of", gate := asyncio.Event(), CUT, asyncio.Event())
    await chat.say("Hello")
    await until(chat.shown)
    gate.set()
    [turn] = await hermit.finished()
    assert turn["status"] == "failed" and "was cut" in turn["reason"]
    assert chat.shown() == [APOLOGY] and len(peer.requests) == 1


async def test_an_endless_answer_is_stopped(peer, bot, monkeypatch):
    monkeypatch.setattr(agent_call, "MAX_ANSWER", 20_000)
    peer.will(ENDLESS)
    turn = await bot.ask()
    assert turn["status"] == "failed" and "over 20,000 characters" in turn["reason"]
    await until(lambda: peer.running == 0)


async def test_one_huge_event_is_refused(peer, kind, bot, monkeypatch):
    monkeypatch.setattr(wire, "MAX_BYTES", 1 << 20)
    peer.will("x" * (2 << 20))
    turn = await bot.ask()
    cause = "over 1,000,000 characters" if kind == "python" else "over 1 MiB"
    assert turn["status"] == "failed" and cause in turn["reason"]


async def test_a_malformed_answer(peer, kind, bot):
    peer.will("Fine so far", GARBAGE)
    turn = await bot.ask()
    cause = "not an agent event" if kind == "python" else "JSON"
    assert turn["status"] == "failed" and cause in turn["reason"]


async def test_an_empty_answer(peer, bot):
    for _ in range(3):
        peer.will()
    turn = await bot.ask()
    assert turn["status"] == "failed" and "empty" in turn["reason"]


async def test_a_refused_key_is_named_but_not_shown(peer, bot, caplog):
    peer.api_key = "another-key"
    turn = await bot.ask()
    assert turn["status"] == "failed" and "401" in turn["reason"] and "[secret]" in turn["reason"]
    assert KEY not in str(turn) + caplog.text
    assert "retrying" not in [step["step"] for step in turn["timeline"]]


async def test_the_test_button_answers_and_records_nothing(peer, hermit):
    peer.will("It works.")
    trial = await hermit.ok("POST", "/api/agents/bot/test", {})
    assert (trial["ok"], trial["text"], trial["error"]) == (True, "It works.", "")
    assert await hermit.turns() == []
