import pytest

from agents.models import Conversation
from hermit.sdk import File


@pytest.fixture(autouse=True)
async def channel(hermit, chat):
    await hermit.add_agent()
    return await hermit.add_channel("chat")


async def test_paging_misses_nothing_when_times_are_equal(hermit, chat):
    for user in "abcde":
        await chat.say("Hello", user=user)
    Conversation.objects.exclude(title="A").update(last_at=1.1)
    titles, link = [], "</api/conversations?limit=2>"
    while link:
        answer = await hermit.call("GET", link[1:].partition(">")[0])
        titles += [row["title"] for row in answer.body]
        link = answer.headers.get("Link")
    assert titles == list("AEDCB")
    assert await hermit.ok("GET", "/api/conversations?channelId=other") == []


async def test_taking_over_stops_the_agent_until_it_is_handed_back(
    quick_answers, hermit, chat, agent
):
    agent.will_pause("Never ending")
    await chat.say("One")
    [row] = await hermit.ok("GET", "/api/conversations?agentId=bot")
    path = f"/api/conversations/{row['id']}"
    assert (await hermit.ok("POST", f"{path}/take-over"))["takenOver"]
    await chat.say("Two")
    assert (await hermit.call("POST", f"{path}/messages", {"text": " "})).status == 400
    assert (await hermit.call("POST", f"{path}/messages", {"text": "By hand"})).status == 202
    await hermit.finished(3)
    assert chat.shown() == ["By hand"]
    statuses = [turn["status"] for turn in await hermit.ok("GET", f"{path}/turns")]
    assert statuses == ["answered", "ignored", "stopped"]
    assert (await hermit.ok("GET", "/api/overview"))["takenOver"] == [await hermit.ok("GET", path)]

    await hermit.ok("POST", f"{path}/hand-back")
    assert await hermit.ok("GET", "/api/conversations?takenOver=true") == []


async def test_files_and_people_who_wait(hermit, chat, agent):
    agent.will(File("notes.txt", "text/plain", b"Some notes"))
    await chat.say("One")
    [turn] = await hermit.finished()
    assert await hermit.ok("GET", f"/api/turns/{turn['id']}/files/0") == "Some notes"
    await hermit.ok("PATCH", "/api/agents/bot", {"access": "private"})
    await chat.say("Two", user="bob")
    [waiting] = (await hermit.ok("GET", "/api/overview"))["waitingSenders"]
    assert (waiting["agentId"], waiting["channelUserId"]) == ("bot", "bob")
