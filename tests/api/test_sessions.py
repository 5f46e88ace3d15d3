import asyncio
import json
import os
import sys
import threading
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import pytest

from agents.store import outcomes
from hermit.gateway.sessions import feed, follower
from hermit.sdk import Failed, Thinking, ToolEnded, ToolStarted
from hermit.sdk.testing import until
from tests.sdk.examples import extract

SESSIONS = "/api/agents/bot/sessions"
ROOM = f"{SESSIONS}/irc:room"
ANN = {"channel": "irc", "channelUserId": "ann", "displayName": "Ann"}


class Stream:
    def __init__(self, response):
        self.response, self.ids = response, []

    async def frame(self):
        raw = await asyncio.wait_for(self.response.content.readuntil(b"\n\n"), 20)
        fields = dict(line.split(": ", 1) for line in raw.decode().split("\n") if line)
        self.ids += [fields["id"]] if "id" in fields else []
        return fields

    async def through(self, name="agent_end"):
        """The events up to the next of this name, or up to the stream's end."""
        events = []
        while not (events and events[-1]["type"] == name) and (fields := await self.frame()):
            if "data" in fields:
                events.append(json.loads(fields["data"]))
                assert events[-1]["type"] == fields["event"]
        return events


def brief(events):
    return [
        (event["type"], event["text"]) if "text" in event else event["type"] for event in events
    ]


def whole(text):
    return ["agent_start", ("text_delta", text), ("text_final", text), "agent_end"]


class Slot:
    def __init__(self, hermit, row):
        self.hermit, self.row, self.token = hermit, row, row["token"]

    async def call(self, method, path, body=None, **options):
        return await self.hermit.call(method, path, body, token=self.token, **options)

    async def say(self, text, query="", session=ROOM, **fields):
        path = f"{session}/messages{query}"
        return await self.hermit.ok("POST", path, {"text": text, **fields}, token=self.token)

    async def ask(self, text, **fields):
        return await self.say(text, "?wait=true", **fields)

    @asynccontextmanager
    async def stream(self, after=None, **body):
        headers = {"Authorization": f"Bearer {self.token}", "Last-Event-ID": after or ""}
        method, path = ("POST", "messages?stream=true") if body else ("GET", "events")
        url = f"{self.hermit.url}{ROOM}/{path}"
        async with aiohttp.request(method, url, json=body or None, headers=headers) as response:
            assert (response.status, response.content_type) == (200, "text/event-stream")
            yield Stream(response)


async def add_slot(hermit, namespace="irc", agent="bot"):
    path = f"/api/agents/{agent}/channels"
    return Slot(hermit, await hermit.ok("POST", path, {"namespace": namespace}))


@pytest.fixture
async def slot(hermit):
    await hermit.add_agent(access="private")
    return await add_slot(hermit)


async def test_a_conversation(slot):
    opened = await slot.call("POST", SESSIONS, {"sessionId": "irc:room", "source": {"kind": "x"}})
    assert (opened.status, opened.body) == (200, {"sessionId": "irc:room"})
    assert (await slot.call("GET", f"{ROOM}/messages")).body == []

    first = await slot.say("one", messageId="m1")
    second = await slot.ask("two")

    assert (first["sessionId"], first["messageId"], first["triggered"]) == ("irc:room", "m1", True)
    assert (second["text"], second["status"]) == ("You said: two", "answered")
    history = (await slot.call("GET", f"{ROOM}/messages")).body
    assert [(said["role"], said["text"]) for said in history] == [
        ("user", "one"),
        ("assistant", "You said: one"),
        ("user", "two"),
        ("assistant", "You said: two"),
    ]
    page = await slot.call("GET", f"{ROOM}/messages?limit=1")
    earlier = await slot.call("GET", page.headers["Link"].split(">")[0][1:])
    assert earlier.body + page.body == history


async def test_a_session_name_may_have_slashes(slot):
    answer = await slot.ask("hi", session=f"{SESSIONS}/irc:net%2Fmessages%23caf%C3%A9")
    assert answer["sessionId"] == "irc:net/messages#café"


async def test_a_message_id_counts_once_in_each_session(slot, agent):
    first, again = await slot.ask("one", messageId=1), await slot.ask("one", messageId="1")
    await slot.ask("two", messageId=1, session=f"{SESSIONS}/irc:other")
    assert again == first | {"duplicate": True}
    assert agent.texts == ["one", "two"]


async def test_a_stream_has_only_its_own_turn_and_no_thinking(slot, agent):
    gate = agent.will_pause("Before")
    await slot.say("first")
    agent.will(Thinking("hm"), ToolStarted("find"), ToolEnded("find"), "Hel", "lo")
    async with slot.stream(text="second") as stream:
        gate.set()
        events = await stream.through("the end of the stream")
    assert brief(events) == [
        *("agent_start", "tool_call", "tool_result"),
        *(("text_delta", "Hel"), ("text_delta", "lo"), ("text_final", "Hello"), "agent_end"),
    ]


async def test_a_failure_keeps_its_details_out_of_the_text(slot, agent):
    agent.will("Half", Failed("The key is wrong."))
    async with slot.stream() as stream:
        answer = await slot.ask("hi")
        *_, error, end = await stream.through()
    assert (answer["status"], answer["reason"]) == ("failed", "The key is wrong.")
    assert answer["text"] == error["message"] != error["reason"]
    assert (error["type"], end["status"]) == ("error", "failed")


async def test_interrupt_stops_running_and_waiting_turns(slot, agent):
    agent.will_pause("Thinking")
    async with slot.stream() as stream:
        await slot.say("one")
        await slot.say("two")
        await stream.through("text_delta")
        assert (await slot.call("POST", f"{ROOM}/interrupt")).body == {"interrupted": True}
        assert [(await stream.through())[-1]["status"] for _ in range(2)] == ["stopped"] * 2
    assert (await slot.call("POST", f"{ROOM}/interrupt")).body == {"interrupted": False}


async def test_a_caller_that_leaves_loses_nothing(slot, agent, hermit):
    gate = agent.will_pause("Still ", "here")
    async with slot.stream(text="hi", messageId="m") as stream:
        await stream.through("text_delta")
    await until(lambda: not any(t.startswith("session:") for t in hermit.gateway.bus._listeners))
    gate.set()
    assert (await slot.ask("hi", messageId="m"))["text"] == "Still here"


async def test_a_stranger_is_paired_and_then_answered_on_the_stream(slot, agent, hermit):
    async with slot.stream() as stream:
        refused = await slot.ask("let me in", sender=ANN)
        [sender] = await hermit.senders()
        assert (refused["triggered"], refused["status"], agent.texts) == (False, "blocked", [])
        assert sender["pairingCode"] in refused["text"]
        assert ("text_final", refused["text"]) in brief(await stream.through())
        await slot.ask("meanwhile")
        await stream.through()
        before = stream.ids[-1]
        await hermit.ok("POST", f"/api/agents/bot/turns/{refused['turnId']}/approve")
        assert brief(await stream.through()) == whole("You said: let me in")
    async with slot.stream(before) as stream:
        assert brief(await stream.through()) == whole("You said: let me in")
    namesake = await slot.ask("me too", sender=ANN | {"channel": "matrix"})
    assert namesake["status"] == "blocked"


async def test_what_does_not_mention_the_bot_is_context(slot, agent, hermit):
    await slot.ask("unheard", sender=ANN, mentioned=False)
    await hermit.set_sender("ann")
    quiet = await slot.ask("lunch at noon", sender=ANN, mentioned=False)
    assert (quiet["triggered"], quiet["text"], agent.texts) == (False, None, [])
    await slot.ask("when?", sender=ANN, mentioned=True)
    assert agent.texts == ["Ann: lunch at noon\nAnn: when?"]


async def test_what_an_operator_writes_reaches_the_stream(slot, hermit):
    async with slot.stream() as stream:
        body = {"to": "irc:room", "text": "News"}
        await hermit.ok("POST", f"{hermit.path(slot.row)}/messages", body)
        assert brief(await stream.through()) == whole("News")


async def test_every_id_resumes_with_nothing_lost_or_repeated(slot, agent, hermit, monkeypatch):
    monkeypatch.setattr(outcomes, "BATCH", 2)
    await slot.ask("before the stream")
    agent.will("Hé", "llo")
    agent.will(Failed("No."))
    async with slot.stream() as stream:
        for text in ("one", "two", "three"):
            await slot.say(text)
        live = [event for _ in range(3) for event in await stream.through()]
    assert brief(live)[:2] == ["agent_start", ("text_delta", "Hé")]
    await hermit.restart()

    def essence(events):
        text = "".join(event["text"] for event in events if event["type"] == "text_delta")
        return text, [event for event in events if event["type"] != "text_delta"]

    for count, event_id in enumerate(stream.ids[:-1]):
        async with slot.stream(event_id) as resumed:
            ends = brief(live[count:]).count("agent_end")
            rest = [event for _ in range(ends) for event in await resumed.through()]
        assert essence(live[:count] + rest) == essence(live)
    async with slot.stream("0") as resumed:
        assert brief(await resumed.through()) == whole("You said: before the stream")


async def test_resuming_in_mid_answer_gives_the_rest(slot, agent):
    gate = agent.will_pause("One ", "two ", "three")
    async with slot.stream(text="count") as stream:
        await stream.through("text_delta")
    async with slot.stream(stream.ids[-1]) as resumed:
        gate.set()
        assert brief(await resumed.through()) == [
            *(("text_delta", "two three"), ("text_final", "One two three"), "agent_end")
        ]


async def test_a_restart_ends_streams_and_the_answer_starts_afresh(slot, agent, hermit):
    agent.will_pause("First try")
    async with slot.stream() as stream:
        waiting = asyncio.create_task(slot.call("POST", f"{ROOM}/messages?wait=1", {"text": "hi"}))
        await stream.through("text_delta")
        await hermit.restart()
        assert await stream.through() == []
    assert (await waiting).status == 503
    await hermit.finished()
    async with slot.stream(stream.ids[-1]) as resumed:
        assert brief(await resumed.through()) == whole("You said: hi")


async def test_lost_signals_are_made_up_for_at_the_next_keep_alive(slot, monkeypatch):
    monkeypatch.setattr(feed, "KEEP_ALIVE_SECONDS", 0.02)
    monkeypatch.setattr(follower, "RECHECK_SECONDS", 0.02)
    monkeypatch.setattr(follower.Follower, "add", lambda self, signal: None)
    async with slot.stream() as stream:
        assert [(await stream.frame())[""] for _ in range(3)] == ["keep-alive"] * 3
        assert (await slot.ask("hi"))["text"] == "You said: hi"
        assert brief(await stream.through()) == whole("You said: hi")


async def test_a_client_that_falls_behind_gets_the_rest_from_storage(slot, agent, monkeypatch):
    monkeypatch.setattr(follower, "BUFFER_CHARACTERS", 2000)
    words = [f"{number} " for number in range(200)]
    agent.will(*words)
    async with slot.stream() as stream:
        await slot.say("count")
        deltas = [e["text"] for e in await stream.through() if e["type"] == "text_delta"]
    assert "".join(deltas) == "".join(words) and len(deltas) < 20


async def test_open_streams_hold_no_threads(slot):
    async with AsyncExitStack() as streams:
        before = threading.active_count()
        for _ in range(30):
            await (await streams.enter_async_context(slot.stream())).frame()
        await until(lambda: threading.active_count() < before + 10)


ROUTES = [("POST", "messages"), ("GET", "messages"), ("GET", "events"), ("POST", "interrupt")]


async def test_a_token_reaches_only_its_own_slot(slot, hermit):
    await hermit.add_agent("other")
    await add_slot(hermit, agent="other")
    await add_slot(hermit, "xmpp")
    twin = await add_slot(hermit)
    await slot.ask("private")
    for session in (f"{SESSIONS}/xmpp:room", "/api/agents/other/sessions/irc:room"):
        for method, route in ROUTES:
            answer = await slot.call(method, f"{session}/{route}", {"text": "hi"})
            assert (answer.status, answer.body["error"]["code"]) == (403, "forbidden")
    assert (await slot.call("POST", SESSIONS, {"sessionId": "xmpp:room"})).status == 403
    for path in ("/api/agents", "/api/agents/bot/turns", hermit.path(slot.row)):
        assert (await slot.call("GET", path)).status == 401
    assert (await twin.call("GET", f"{ROOM}/messages")).status == 404
    for token in ("", "hermit_slot_wrong"):
        assert (await hermit.call("GET", f"{ROOM}/messages", token=token)).status == 401


async def test_switching_off_ends_streams_and_the_token(slot, agent, hermit):
    agent.will_pause("Going")
    async with slot.stream() as events, slot.stream(text="hi") as turn:
        await turn.through("text_delta")
        await hermit.change_channel(slot.row, enabled=False)
        for stream in (events, turn):
            assert "agent_end" not in brief(await stream.through())
    for method, route in ROUTES:
        assert (await slot.call(method, f"{ROOM}/{route}", {"text": "hi"})).status == 401
    assert (await hermit.call("POST", f"{ROOM}/messages", {"text": "hi"})).status == 409
    await hermit.change_channel(slot.row, enabled=True)
    assert (await slot.call("GET", f"{ROOM}/messages")).status == 200


async def test_an_admin_reaches_slots_but_no_other_channels(slot, hermit, chat):
    await hermit.add_channel("chat")
    answer = await hermit.ok("POST", f"{ROOM}/messages?wait=true", {"text": "hi"})
    assert answer["text"] == "You said: hi"
    assert (await hermit.call("POST", SESSIONS, {"sessionId": "chat:ann"})).status == 404
    await add_slot(hermit)
    assert len(await hermit.ok("GET", f"{ROOM}/messages")) == 2
    assert (await hermit.call("POST", SESSIONS, {"sessionId": "irc:new"})).status == 409


async def test_a_group_is_one_with_either_token(slot, agent, hermit):
    await slot.call("POST", SESSIONS, {"sessionId": "irc:room", "source": {"type": "group"}})
    await slot.ask("one")
    await hermit.ok("POST", f"{ROOM}/messages?wait=true", {"text": "two"})
    assert agent.texts == ["Someone: one", "Someone: two"]


async def test_a_post_is_authorised_and_refused_as_any_request_is(slot, hermit):
    path, long = f"{ROOM}/messages", "é" * 100_000
    assert (await slot.ask(long))["text"] == f"You said: {long}"
    for token in ("", "wrong", f"{slot.token}x"):
        answer = await hermit.call("POST", path, {"text": "Hi"}, token=token)
        assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert (await slot.call("POST", path, data=b"[]")).body["error"]["field"] == "body"
    assert (await slot.call("POST", f"{path}?wait=perhaps", {"text": "Hi"})).status == 400
    with_mark = '\ufeff{"text": "Hi"}'.encode()
    assert (await slot.call("POST", f"{path}?wait=1", data=with_mark)).body["status"] == "answered"


async def test_a_body_over_the_cap_is_refused(slot):
    assert (await slot.call("POST", f"{ROOM}/messages", {"text": "x" * (1 << 20)})).status == 413


async def test_bad_input_names_its_field(slot, hermit):
    for path, body, field in [
        (f"{ROOM}/messages", {"text": " "}, "text"),
        (f"{ROOM}/messages", {"text": "hi", "sendr": ANN}, "sendr"),
        (f"{ROOM}/messages", {"text": "x", "sender": {}}, "sender.channelUserId"),
        (f"{ROOM}/messages", {"text": "hi", "messageId": "a\0"}, "messageId"),
        (f"{ROOM}/messages?wait=true&stream=true", {"text": "hi"}, "stream"),
        (SESSIONS, {"sessionId": "irc:"}, "sessionId"),
        (SESSIONS, {"sessionId": "irc:" + "x" * 401}, "sessionId"),
    ]:
        answer = await slot.call("POST", path, body)
        assert (answer.status, answer.body["error"]["field"]) == (400, field)
    answer = await slot.call("GET", f"{ROOM}/events", headers={"Last-Event-ID": "9" * 30})
    assert (answer.status, answer.body["error"]["field"]) == (400, "Last-Event-ID")
    assert await hermit.turns() == []
    assert (
        "/api/agents/{agent_id}/sessions" in (await hermit.ok("GET", "/api/openapi.json"))["paths"]
    )


async def test_the_documented_adapter_outlasts_a_restart(hermit, agent, tmp_path):
    await hermit.add_agent()
    slot = await add_slot(hermit, "terminal")
    adapter = await asyncio.create_subprocess_exec(
        sys.executable,
        extract("channels/external.md", tmp_path) / "adapter.py",
        env={**os.environ, "HERMIT": hermit.url, "SLOT_TOKEN": slot.token, "no_proxy": "*"},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        adapter.stdin.write(b"one\n")
        assert await adapter.stdout.readline() == b"You said: one\n"
        agent.will_pause("Cut short")
        adapter.stdin.write(b"two\n")
        await until(lambda: agent.running)
        await hermit.restart()
        assert await adapter.stdout.readline() == b"You said: two\n"
    finally:
        adapter.kill()
        await adapter.wait()
