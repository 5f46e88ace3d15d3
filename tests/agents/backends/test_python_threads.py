"""A Python agent may block, spin and keep clients, and all else serves."""

import sys
import threading
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from agents import backends
from agents.backends import agent_calls, agent_threads
from hermit.sdk import AgentRequest
from hermit.sdk.testing import until

AGENT = """
import asyncio
import threading

from hermit.sdk import ToolStarted
from shared_with_test import state


async def run(request):
    {first}
    state.threads.append(threading.current_thread())
    try:
        if request.text == "block":
            state.go.wait()
        while request.text == "spin" and not state.go.is_set():
            pass
        state.went_on.append(request.text)
        yield "Done"
    finally:
        state.ended.append(request.text)
"""
AWAITS = "await asyncio.sleep(0)"


@pytest.fixture
def state(monkeypatch):
    state = SimpleNamespace(go=threading.Event(), threads=[], went_on=[], ended=[])
    monkeypatch.setitem(sys.modules, "shared_with_test", SimpleNamespace(state=state))
    monkeypatch.setattr("agents.backends.python._shared_threads", {})
    monkeypatch.setattr(agent_calls, "GRACE_SECONDS", 0.02)
    yield state
    state.go.set()


@pytest.fixture
def start(bot, folder, state):
    async def start(first="pass", code=AGENT, **fields):
        (folder / "mine.py").write_text(code.replace("{first}", first))
        await bot.start("mine", **fields)

    return start


@pytest.mark.parametrize("first", ["pass", AWAITS])
async def test_a_blocked_turn_can_be_stopped_and_other_agents_answer(
    hermit, chat, folder, start, state, first, caplog
):
    await start(first)
    await chat.say("block")
    await until(lambda: state.threads)
    (folder / "other.py").write_text(AGENT.format(first=first))
    await hermit.add_agent("other", "other")
    await hermit.ok("POST", "/api/agents/other/channels", {"namespace": "slot"})
    url = "/api/agents/other/sessions/slot:1/messages?wait=true"
    assert (await hermit.ok("POST", url, {"text": "Hi"}))["status"] == "answered"

    await chat.say("/stop")
    assert (await hermit.finished(2))[0]["status"] == "stopped"
    await until(lambda: "run (mine.py, line 14)" in caplog.text)
    state.go.set()
    await until(lambda: "block" in state.ended)
    assert state.went_on == ["Hi"]


async def test_a_spinning_turn_is_interrupted_when_its_time_is_up(bot, start, state):
    await start(AWAITS, timeoutSeconds=1)
    assert "did not finish within 1 s" in (await bot.ask("spin"))["reason"]
    await until(lambda: state.ended)
    assert not state.went_on


async def test_one_that_never_awaits_serves_other_chats_within_its_threads(
    hermit, chat, start, state, monkeypatch, eager_previews
):
    monkeypatch.setattr(agent_threads, "MAX_THREADS", 3)
    await start()
    await chat.say("block")
    await until(lambda: state.threads)
    await chat.say("Hi", user="bob")
    await until(lambda: chat.shown("bob") == ["Done"])

    for user in ("cy", "di", "ed", "flo"):
        await chat.say("block", user=user)
    await until(lambda: len(state.threads) >= 4)
    await until(lambda: ("typing", {"chat": "flo"}) in chat.calls)
    assert len(state.threads) == 4
    state.go.set()
    assert {turn["status"] for turn in await hermit.finished(6)} == {"answered"}
    await until(lambda: sum(thread.is_alive() for thread in set(state.threads)) == 1)


async def test_a_turn_that_is_stopped_while_it_waits_never_starts(
    hermit, chat, start, state, eager_previews
):
    await start(AWAITS)
    await chat.say("block")
    await until(lambda: state.threads)
    await chat.say("late", user="bob")
    await until(lambda: ("typing", {"chat": "bob"}) in chat.calls)
    await chat.say("/stop", user="bob")
    await until(lambda: chat.shown("bob"))
    state.go.set()
    await hermit.finished(3)
    assert len(state.threads) == 1


async def test_another_loop_stands_in_for_one_that_is_stuck(chat, start, state, monkeypatch):
    await start(AWAITS)
    await chat.say("block")
    await until(lambda: state.threads)
    monkeypatch.setattr(agent_threads, "STUCK_SECONDS", 0)
    await chat.say("Hi", user="bob")
    await until(lambda: chat.shown("bob") == ["Done"])


KEEPS_CLIENTS = """
import asyncio

import aiohttp

from hermit.sdk import AgentBackend

session = None


async def run(config, request, http):
    global session
    session = session or aiohttp.ClientSession()
    async with session.get(request.said) as own, http.session.get(request.said) as lent:
        statuses = [own.status, lent.status, (await http.request("GET", request.said)).status]
    request.memory["turns"] = request.memory.get("turns", 0) + 1
    await request.checkpoint(notice="")
    read = await asyncio.gather(*(file.read() for file in request.files))
    yield f"{statuses} {read} {request.memory} {await request.replies_to('none')}"


backend = AgentBackend(key="mine", display_name="Mine", run=run, accepts=lambda *_: True)
"""


async def test_its_own_clients_and_what_it_is_handed_work_in_every_turn(hermit, bot, attach, start):
    await start(code=KEEPS_CLIENTS)
    files = attach("a.txt", "text/plain")
    for number in (1, 2):
        turn = await bot.ask(f"{hermit.url}/health", attachments=files)
        assert turn["reply"] == f"[200, 200, 200] [b'bytes'] {{'turns': {number}}} False"


READS_IN_CHUNKS = """
async def run(request):
    sizes = [len(chunk) async for chunk in request.files[0].chunks()]
    request.note(text=f"Read in {len(sizes)} chunks.")
    yield f"{sum(sizes)} bytes"
"""


async def test_it_reads_a_large_file_in_chunks_and_adds_to_the_trace(bot, attach, start):
    await start(code=READS_IN_CHUNKS)
    turn = await bot.ask(attachments=attach("a.bin", "application/zip", "x" * 600_000))
    assert turn["reply"] == "600000 bytes" and "Read in 4 chunks." in str(turn["timeline"])


async def test_an_exit_in_one_of_its_tasks_leaves_its_loop_running(bot, start):
    await start(f"asyncio.get_running_loop().call_soon(__import__('sys').exit); {AWAITS}")
    assert [(await bot.ask())["reply"] for _ in range(2)] == ["Done", "Done"]


async def test_one_that_yields_for_ever_is_held_to_the_limit(bot, start, state):
    code = AGENT.replace('yield "Done"', 'while True: yield "x" * 1000')
    await start(code=code)
    assert "characters long" in (await bot.ask())["reason"]
    await until(lambda: state.ended)


async def test_a_tool_runs_only_once_the_gateway_has_taken_its_start(folder, state):
    first = "yield ToolStarted('pay')"
    (folder / "mine.py").write_text(AGENT.format(first=f"{AWAITS}; {first}"))
    backend, request = backends.get("mine"), AgentRequest(session="s", text="pay")
    async with aclosing(backend.run(None, request, None)) as events:
        assert (await anext(events)).name == "pay"
        async with aclosing(backend.run(None, request, None)) as later:
            await anext(later)  # The agent's loop has gone round since.
        assert not state.went_on
        assert (await anext(events)).delta == "Done"
