from hermit.sdk import File
from hermit.sdk.testing import until
from tests.fakes.telegram import ANN, BOB, FORUM, GROUP

BOT = "@hermit_test_bot"


async def test_a_mention_is_answered_with_the_group_as_context(
    hermit, telegram, connect, agent, mode
):
    await connect(mode=mode)
    telegram.say("Lunch is at noon", user=BOB, chat=GROUP)
    asked = telegram.say(f"{BOT} when is lunch?", chat=GROUP)
    await hermit.finished(2)
    assert agent.texts == ["Bob: Lunch is at noon\nAnn: when is lunch?"]
    assert [post.reply_to for post in telegram.posts_in(GROUP)] == [asked["message_id"]]


async def test_typing_names_the_general_topic_and_the_answer_does_not(
    eager_previews, hermit, telegram, connect, agent
):
    await connect()
    gate = agent.will_pause("", "Done")
    telegram.say(f"{BOT} go", chat=FORUM)
    await until(lambda: telegram.called("sendChatAction"))
    gate.set()
    await hermit.finished()
    typing = next(call for call in telegram.calls if "action" in call.params)
    assert typing.params["message_thread_id"] == 1
    assert [(post.text, post.topic) for post in telegram.posts_in(FORUM)] == [("Done", None)]


async def test_commands_work_in_groups(hermit, telegram, connect, agent):
    await connect()
    for text in ("/new@other_bot", f"/new{BOT}", f"{BOT} /stop"):
        telegram.say(text, chat=GROUP)
    await hermit.finished(2)
    assert telegram.shown(GROUP) == ["Started a new conversation.", "There is nothing to stop."]
    assert not agent.requests


async def test_every_send_carries_the_topic(hermit, telegram, connect, agent):
    await connect()
    agent.will("word " * 2000, File(name="notes.txt", media_type="text/plain", data=b"notes"))
    telegram.say(f"{BOT} go", chat=FORUM, topic=55)
    await hermit.finished()
    sent = [(post.kind, post.topic) for post in telegram.posts_in(FORUM)]
    assert sent == [("text", 55)] * 3 + [("document", 55)]


async def test_topics_are_separate_conversations(hermit, telegram, connect, agent):
    await connect()
    for number, topic in enumerate((55, 56, None), 1):
        telegram.say(f"{BOT} hello", chat=FORUM, topic=topic)
        await hermit.finished(number)
    assert [post.topic for post in telegram.posts_in(FORUM)] == [55, 56, None]
    assert not any(request.history for request in agent.requests)

    telegram.say("No mention needed here", chat=FORUM, topic=55)
    telegram.say("But here it is", chat=FORUM)
    assert [turn["status"] for turn in await hermit.finished(5)][3:] == ["answered", "ignored"]


async def test_a_group_keeps_its_approval_and_history_as_a_supergroup(
    hermit, telegram, connect, agent
):
    await connect(access="private")
    telegram.say("Hello", chat=-5)
    await hermit.finished()
    await hermit.set_sender(-5)
    telegram.migrated[-5] = GROUP
    agent.will("Noted", File(name="notes.txt", media_type="text/plain", data=b"notes"))
    telegram.say(f"{BOT} before", chat=-5)
    telegram.say(chat=-5, migrate_to_chat_id=GROUP)
    telegram.say(chat=GROUP, migrate_from_chat_id=-5)
    await hermit.finished(2)
    assert telegram.shown(GROUP) == ["Noted", "notes.txt"]

    await hermit.restart()
    telegram.say(f"{BOT} after", chat=GROUP)
    await hermit.finished(3)
    assert [entry.text for entry in agent.requests[1].history] == ["Ann: before", "Noted"]
    assert telegram.shown(GROUP)[-1] == "You said: Ann: after"


async def test_an_agent_can_write_first(hermit, telegram, connect):
    path = hermit.path(await connect()) + "/messages"
    telegram.topics[FORUM].add(55)
    for number, to in enumerate((f"{FORUM}:55", f"{FORUM}:1"), 1):
        await hermit.ok("POST", path, {"to": to, "text": "News"})
        await hermit.finished(number)
    assert [post.topic for post in telegram.posts_in(FORUM)] == [55, None]

    for to, cause in ((str(ANN), "chat not found"), ("Ann Lee", "chat id")):
        answer = await hermit.call("POST", path, {"to": to, "text": "News"})
        assert 400 <= answer.status < 500 and cause in str(answer.body)


async def test_a_channels_direct_messages_are_a_private_chat_for_each_reader(
    hermit, telegram, connect, agent
):
    await connect()
    inbox = -2007
    telegram.chats[inbox] = {"id": inbox, "type": "supergroup", "is_direct_messages": True}
    for text, writer, reader in (("Mine", ANN, ANN), ("Staff", 7, ANN), ("His", BOB, BOB)):
        topic = {"topic_id": reader, "user": {"id": reader}}
        telegram.say(text, user=writer, chat=inbox, direct_messages_topic=topic)
    assert len({turn["sessionId"] for turn in await hermit.finished(2)}) == 2
    posts = {(post.topic, post.text) for post in telegram.posts_in(inbox)}
    assert posts == {(ANN, "You said: Mine"), (BOB, "You said: His")}
