"""Through the whole gateway."""

import asyncio

import pytest

from hermit.sdk import File
from hermit.sdk.testing import until
from tests.fakes.feishu import ANN, BOB, GROUP, dm

TABLE = "# Prices\n\n| Item | Price |\n|---|---|\n| Tea | 2 |\n| Cake | 3 |"


def kinds(feishu, chat=None):
    return [message["message_type"] for message in feishu.sent(chat)]


@pytest.mark.parametrize("kind", ["feishu", "lark"])
async def test_a_direct_message_is_answered_as_text(hermit, feishu, agent, connect, kind):
    await connect(kind=kind)
    await feishu.say("你好")
    [turn] = await hermit.finished()
    assert (feishu.shown(), kinds(feishu)) == (["You said: 你好"], ["text"])
    assert (turn["sessionId"], agent.requests[0].sender.name) == (f"{kind}:{dm(ANN)}", "Ann")
    feishu.calls.clear()
    await feishu.say("Again")
    await hermit.finished(2)
    assert [name for name, _ in feishu.calls] == ["create"]


async def test_redeliveries_while_the_agent_is_busy_run_once(hermit, feishu, agent, connect):
    url = (await connect("webhook"))["webhookUrl"]
    gate = agent.will_pause("", "First answer")
    first, second = feishu.event("One"), feishu.event("Two")
    renumbered = {**second, "header": {**second["header"], "event_id": "another"}}
    for event in (first, second, second, renumbered):
        assert await feishu.post(url, event) == 200
    gate.set()
    assert len(await hermit.finished(2)) == 2
    assert feishu.shown() == ["First answer", "You said: Two"]


async def test_a_group_is_answered_on_a_mention_or_a_reply(hermit, feishu, agent, connect):
    await connect()
    agent.will("At **noon**")
    await feishu.say("Lunch, @_all?", GROUP, BOB)
    question = await feishu.say("@bot when?", GROUP)
    await hermit.finished(2)
    [answer] = feishu.sent(GROUP)
    await feishu.say("Why?", GROUP, parent_id=answer["message_id"])
    await hermit.finished(3)
    assert agent.texts == [
        "小波: Lunch, @all?\nAnn: when?",
        "[In reply to: Hermit: At **noon**]\nAnn: Why?",
    ]
    assert (answer["parent_id"], answer["thread_id"]) == (question, None)
    assert agent.requests[0].group.name == "Team"


async def test_every_part_lands_in_the_thread(hermit, feishu, agent, connect):
    await connect()
    root = feishu.event("The code is 4711", GROUP, BOB)["event"]["message"]["message_id"]
    agent.will('**长**"引号"\n' * 2500, File("图.png", "image/png", b"png"))
    thread = {"thread_id": "omt_1", "root_id": root, "parent_id": root}
    await feishu.say("@bot which code?", GROUP, **thread)
    await feishu.say("And then?", GROUP, **thread)
    turns = await hermit.finished(2)
    assert [turn["status"] for turn in turns] == ["answered"] * 2
    assert agent.texts[0].startswith("[Earlier in this thread: 小波: The code is 4711]")
    assert "And then?" not in agent.texts[0]
    assert {message["thread_id"] for message in feishu.sent(GROUP)} == {"omt_1"}
    assert kinds(feishu, GROUP)[-3:] == ["interactive", "image", "text"]
    assert "".join(feishu.shown(GROUP)[:-2]).count("引号") == 2500


async def test_a_withdrawn_question_is_still_answered(hermit, feishu, agent, connect):
    await connect()
    gate = agent.will_pause("", "Still here")
    feishu.messages[await feishu.say("@bot hi", GROUP)]["deleted"] = True
    gate.set()
    await hermit.finished()
    assert feishu.shown(GROUP) == ["Still here"]


async def test_a_table_goes_in_a_card_and_as_text_only_if_refused(hermit, feishu, agent, connect):
    await connect()
    agent.will(TABLE)
    await feishu.say("Prices?")
    await hermit.finished()
    feishu.fail("create", 230099)
    agent.will(f'{TABLE}\n\n<at user_id="all"></at>')
    await feishu.say("Again?")
    await hermit.finished(2)
    assert kinds(feishu) == ["interactive", "text"] and not feishu.pings
    assert feishu.shown()[0] == TABLE and feishu.shown()[1].startswith(TABLE)


async def stream(hermit, feishu, agent, meanwhile=lambda: None):
    gate, rest = asyncio.Event(), asyncio.Event()
    agent.will("", "One", gate, " two", rest, " three <at id=all></at>")
    await feishu.say("Count")
    await until(lambda: feishu.shown() == ["One"])
    calls = len(feishu.calls)
    meanwhile()
    gate.set()
    await until(lambda: len(feishu.calls) > calls)
    rest.set()
    [turn] = await hermit.finished()
    assert turn["status"] == "answered" and not feishu.pings
    assert " ".join(feishu.shown()).startswith("One two three")
    assert " ".join(feishu.shown()).count("One") == 1


async def test_an_answer_streams_into_one_card(eager_previews, hermit, feishu, agent, connect):
    await connect()
    await stream(hermit, feishu, agent)
    [entity] = feishu.cards.values()
    assert entity["card"]["config"]["streaming_mode"] is False
    assert kinds(feishu) == ["interactive"] and not feishu.called("patch")


async def test_a_stream_that_timed_out_goes_on(eager_previews, hermit, feishu, agent, connect):
    def time_out():
        [entity] = feishu.cards.values()
        entity["card"]["config"]["streaming_mode"] = False

    await connect()
    await stream(hermit, feishu, agent, time_out)
    assert feishu.called("replace_card") and len(feishu.sent()) == 1


async def test_without_cardkit_a_message_is_edited(eager_previews, hermit, feishu, agent, connect):
    feishu.scopes.remove("cardkit:card:write")
    await connect()
    await stream(hermit, feishu, agent)
    assert len(feishu.sent()) == 1 and not feishu.cards


async def test_if_no_update_is_taken_a_message_follows(
    eager_previews, hermit, feishu, agent, connect
):
    feishu.fail("stream", 300317, times=99)
    feishu.fail("patch", 230054, times=99)
    await connect()
    await stream(hermit, feishu, agent)
    assert len(feishu.sent()) == 2


async def test_a_restart_finishes_the_same_card(eager_previews, hermit, feishu, agent, connect):
    await connect()
    gate = agent.will_pause("One", " two", asyncio.Event())
    await feishu.say("Count")
    await until(feishu.shown)
    gate.set()
    await until(lambda: feishu.shown() == ["One two"])
    agent.will("One two three")
    await hermit.restart()
    await hermit.finished()
    assert feishu.shown() == ["One two three"] and not feishu.called("patch")


async def test_posts_images_files_and_voice_arrive(hermit, feishu, agent, connect):
    await connect()
    feishu.files |= {"img_1": b"picture", "file_1": b"sheet", "file_2": b"voice"}
    line = [{"tag": "text", "text": "See "}, {"tag": "a", "text": "it", "href": "https://x.test"}]
    post = {"title": "Plan", "content": [line, [{"tag": "img", "image_key": "img_1"}]]}
    await feishu.say(post, kind="post")
    await feishu.say({"image_key": "img_1"}, kind="image")
    await feishu.say({"file_key": "file_1", "file_name": "表.csv"}, kind="file")
    await feishu.say({"file_key": "file_2", "duration": 2000}, kind="audio")
    await feishu.say({"file_key": "file_3"}, kind="sticker")
    await hermit.finished(5)
    assert agent.texts[0].endswith("Plan\nSee [it](https://x.test)")
    assert agent.files == [
        *[("image.jpg", "image/jpeg", b"picture")] * 2,
        ("表.csv", "text/csv", b"sheet"),
        ("voice.ogg", "audio/ogg", b"voice"),
    ]
    assert feishu.shown()[-1] == "You said: [Sticker]"


async def test_a_large_picture_goes_as_a_file(hermit, feishu, agent, connect):
    await connect()
    agent.will(File("大.png", "image/png", bytes((10 << 20) + 1)))
    await feishu.say("Draw")
    await hermit.finished()
    assert (kinds(feishu), feishu.shown()) == (["file"], ["file:大.png"])


async def test_throttled_and_cut_sends_arrive_once(hermit, feishu, connect):
    await connect()
    feishu.fail("create", 99991400, status=429, headers={"x-ogw-ratelimit-reset": "0.05"})
    feishu.fail("create", 230020)
    feishu.cut("create")
    await feishu.say("Hello")
    await hermit.finished()
    assert feishu.shown() == ["You said: Hello"] and len(feishu.called("create")) == 4


async def test_a_dropped_connection_and_a_restart_lose_nothing(hermit, feishu, connect):
    await connect()
    await feishu.drop()
    await feishu.say("One")
    await hermit.finished()
    await hermit.stop()
    await until(lambda: not feishu.sockets)
    await feishu.say("Two")
    await hermit.start()
    await hermit.finished(2)
    assert feishu.shown() == ["You said: One", "You said: Two"]


async def test_a_reset_secret_needs_setup_and_the_reply_waits(hermit, feishu, connect):
    row = await connect()
    feishu.revoke()
    await feishu.say("Hello")
    assert "App Secret" in (await hermit.channel_becomes(row, "needs_setup"))["error"]
    await hermit.change_channel(row, config={"app_secret": feishu.app_secret})
    await hermit.finished()
    assert feishu.shown() == ["You said: Hello"]


async def test_everything_passes_the_proxy(hermit, feishu, connect, proxy):
    await connect(proxy=proxy.url)
    feishu.files["img_1"] = b"picture"
    await feishu.say({"image_key": "img_1"}, kind="image")
    await hermit.finished()
    for trace in (b"/ws/endpoint", b"/ws?device_id", b"/resources/img_1", b"receive_id_type"):
        assert trace in proxy.seen


async def test_an_agent_can_write_first(hermit, feishu, connect):
    path = hermit.path(await connect()) + "/messages"
    for to in (GROUP, BOB):
        await hermit.ok("POST", path, {"to": to, "text": "News"})
    await hermit.finished(2)
    assert feishu.shown(GROUP) == feishu.shown(dm(BOB)) == ["News"]
    assert (await hermit.call("POST", path, {"to": "Bob", "text": "News"})).status == 400
