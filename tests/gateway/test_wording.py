"""What Hermit itself says, through the running gateway."""

import pytest

from agents.wording import languages
from hermit.sdk import Attachment, Failed, File, Group, Sender, TextFormat, ToolStarted, collect
from hermit.sdk.testing import until

GERMAN = Sender("ann", "Ann", language="de-AT")
GREETING = """\
Hello! Send me a message, and I'll answer.

• /new – Start a new conversation
• /stop – Stop the answer that is being written
• /help – Show what I can do"""


async def replies(hermit, count=1):
    return [turn["reply"] for turn in await hermit.finished(count)]


async def test_each_person_is_told_in_their_own_language(hermit, chat, agent, channel):
    await hermit.ok("PATCH", "/api/agents/bot", {"language": "fr-CA"})
    agent.otherwise = lambda request: [Failed("It broke.")]
    await chat.say("Hi", sender=GERMAN)
    await chat.say("Hi", "bob")
    turns = await hermit.finished(2)
    assert chat.shown() == [
        "Entschuldigung, darauf konnte ich nicht antworten. Bitte versuchen Sie es erneut."
    ]
    assert chat.shown("bob") == ["Désolé, je n'ai pas pu répondre. Veuillez réessayer."]
    assert [turn["reason"] for turn in turns] == ["It broke."] * 2


async def test_a_plain_answer_loads_no_translation(hermit, chat, channel):
    languages._translation.cache_clear()
    await chat.say("Hi", sender=GERMAN)
    assert await replies(hermit) == ["You said: Hi"]
    assert languages._translation.cache_info().misses == 0


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"unsupported": "a story"}, "diese Art von Nachricht kann ich nicht lesen."),
        ({"attachments": ["*a*.bin"]}, "die Datei *a*.bin kann ich nicht lesen."),
        ({"attachments": ["a.bin", "b.bin"]}, "diese Dateien kann ich nicht lesen: a.bin, b.bin."),
    ],
)
async def test_what_cannot_be_read(hermit, chat, channel, fields, said):
    files = tuple(Attachment(ref={}, name=name) for name in fields.get("attachments", ()))
    await chat.say("", sender=GERMAN, **fields | {"attachments": files})
    [turn] = await hermit.finished()
    assert chat.shown() == [f"Entschuldigung, {said}"]
    assert turn["reason"].startswith("The agent cannot read")


async def test_a_preview_and_an_answers_last_line(eager_previews, hermit, chat, agent, channel):
    gate = agent.will_pause(ToolStarted("search"), "Da.", File("a.txt", "text/plain", b"a"))
    await chat.say("Hi", sender=GERMAN)
    await until(lambda: chat.shown() == ["search wird ausgeführt …"])
    gate.set()
    await hermit.finished()
    assert chat.shown() == ["Da.\n\n(In diesem Chat können keine Dateien gesendet werden: a.txt)"]


async def test_the_operators_words_take_effect_at_once(hermit, chat, channel):
    notices = {"pairing": {"all": "100% private: {code}", "de": "Privat: {code}"}}
    await hermit.ok("PATCH", "/api/agents/bot", {"access": "private", "notices": notices})
    await chat.say("Hi", sender=GERMAN)
    await chat.say("Hi", "bob")
    await hermit.finished(2)
    codes = {row["channelUserId"]: row["pairingCode"] for row in await hermit.senders()}
    assert chat.shown() == [f"Privat: {codes['ann']}"]
    assert chat.shown("bob") == [f"100% private: {codes['bob']}"]


async def test_start_and_help_are_greeted_and_no_part_of_history(hermit, chat, agent):
    chat.options["text"] = TextFormat()
    await hermit.add_agent()
    await hermit.add_channel("chat")
    for count, text in enumerate(("/start", " /HELP ", "/help me", "/start spring-sale"), 1):
        await chat.say(text)
        await hermit.finished(count)
    assert chat.shown()[:2] == [GREETING] * 2
    assert agent.texts == ["/help me", "/start spring-sale"]
    assert not agent.requests[0].history


async def test_a_greeting_says_what_works_where_it_is_read(hermit, chat):
    chat.options["command_prefix"] = "!"
    await hermit.add_agent(notices={"greeting": "Hi.\n\n{commands}", "command_new": "*A\u200cb*"})
    await hermit.add_channel("chat")
    await chat.say("/help", group=Group("team"), mentioned=True)
    [reply] = await replies(hermit)
    assert reply.startswith("Hi.\n\n- !new – \\*A\u200cb\\*\n- !stop") and "/" not in reply
    assert reply.endswith("\n\nIn a group, mention me before the command.")


async def test_a_stranger_is_greeted_only_after_an_invitation(hermit, chat, agent, channel):
    await hermit.ok("PATCH", "/api/agents/bot", {"access": "private"})
    code = (await hermit.ok("POST", f"{hermit.path(channel)}/invitations"))["code"]
    for text in ("/start", "/help", f"/start {code}", f"/start {code}"):
        await chat.say(text)
        turns = await hermit.finished()
    pairing, nothing, invited, greeting = (turn["reply"] for turn in turns)
    assert pairing.startswith("This assistant is private") and not nothing
    assert invited.startswith("You're approved") and greeting.startswith("Hello!")
    assert agent.requests == []


async def test_a_caller_gets_the_greeting_as_its_answer(hermit, chat, channel):
    answer = await collect(chat.contexts[-1].agent.invoke("room", "/help", sender=GERMAN))
    assert answer.text.startswith("Hallo!")


async def test_a_slot_is_given_the_apology_in_the_senders_language(hermit, agent):
    await hermit.add_agent(notices={"apology": {"es": "Vaya."}})
    slot = await hermit.ok("POST", "/api/agents/bot/channels", {"namespace": "sms"})
    agent.will(Failed("It broke."))
    body = {"text": "Hola", "sender": {"channelUserId": "ann", "language": "es-MX"}}
    path = "/api/agents/bot/sessions/sms:1/messages?wait=true"
    answer = await hermit.ok("POST", path, body, token=slot["token"])
    assert (answer["status"], answer["text"], answer["reason"]) == ("failed", "Vaya.", "It broke.")
