from agents.envelope import SENDER_FACTS
from hermit.sdk.testing import until
from tests.conversation.platforms import on
from tests.conversation.platforms.base import Can


@on()
async def test_the_agent_learns_who_is_asking(platform, hermit, agent):
    agent.will("Hello Ann")
    await platform.say("Hello")
    await hermit.finished()
    [request] = agent.requests
    known = {name: fact for name in SENDER_FACTS if (fact := getattr(request.sender, name))}
    assert (request.said, request.sender.id, known) == ("Hello", platform.ann, platform.facts)
    assert platform.shown() == ["Hello Ann"]


@on(Can.FORWARD)
async def test_a_forward_is_read_as_one(platform, hermit, agent):
    await platform.forward("The train is late")
    await hermit.finished()
    [text] = agent.texts
    assert "The train is late" in text and text.startswith(("[Forwarded", "[In reply to"))


@on(Can.ALERT)
async def test_another_bots_alert_is_context_and_is_not_answered(platform, hermit, agent):
    await platform.ask_about_alert("Disk full on db1", "Explain this")
    await until(platform.shown)
    await hermit.finished()
    [request] = agent.requests
    assert request.said == "Explain this" and request.text.count("Disk full on db1") == 1


@on(Can.GROUP)
async def test_what_others_say_in_a_group_is_context(platform, agent, ask):
    await ask("It rains", by="bob", group=True, mention=False)
    assert not agent.requests
    request = await ask("Is that true?", group=True)
    assert request.said == "Is that true?" and request.text.count("It rains") == 1
