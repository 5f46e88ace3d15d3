import pytest

from hermit.sdk import File
from hermit.sdk.testing import until
from tests.fakes.telegram import FORUM
from tests.support.audio import OPUS

PNG = b"\x89PNG picture"


async def test_files_reach_the_agent(hermit, telegram, connect, agent):
    await connect()
    telegram.say("Look", photo=telegram.photo(b"large"))
    telegram.say(document=telegram.file(b"pdf", file_name="a.pdf", mime_type="application/pdf"))
    telegram.say(voice=telegram.file(b"ogg", duration=2))
    await hermit.finished(3)
    assert agent.files == [
        ("photo.jpg", "image/jpeg", b"large"),
        ("a.pdf", "application/pdf", b"pdf"),
        ("voice.ogg", "audio/ogg", b"ogg"),
    ]
    assert agent.texts[0].endswith("Look")


async def test_an_album_is_one_turn_and_a_late_photo_follows(
    rest_wait, hermit, telegram, connect, agent
):
    for data in (b"1", b"2", b"3"):
        telegram.say(photo=telegram.photo(data), media_group_id="9")
    await connect()
    await until(lambda: not telegram.pending)
    await rest_wait()
    await until(lambda: agent.requests)
    telegram.say(photo=telegram.photo(b"4"), media_group_id="9")
    await hermit.finished(4)
    assert [len(request.files) for request in agent.requests] == [3, 1]
    assert [data for _, _, data in agent.files] == [b"1", b"2", b"3", b"4"]


@pytest.mark.parametrize(("allowed", "kind"), [(True, "voice"), (False, "document")])
async def test_audio_goes_as_a_voice_note_if_it_can(
    hermit, telegram, connect, agent, allowed, kind
):
    await connect()
    telegram.takes_voice = allowed
    vorbis = File("c.ogg", "audio/ogg", OPUS.replace(b"OpusHead", b"\x01vorbis\0"))
    agent.will(File("a.ogg", "audio/ogg", OPUS), File("b.mp3", "audio/mpeg", b"ID3"), vorbis)
    telegram.say("Speak")
    await hermit.finished()
    assert [post.kind for post in telegram.posts_in()] == [kind, kind, "document"]


async def test_a_strangers_file_is_not_fetched(hermit, telegram, connect):
    await connect(access="private")
    telegram.say(photo=telegram.photo(b"large"))
    await hermit.finished()
    assert not telegram.called("getFile")


async def test_what_cannot_be_read_gets_an_answer(hermit, telegram, connect, agent):
    await connect()
    telegram.say(story={"id": 1})
    telegram.say(document=telegram.file(bytes((20 << 20) + 1), file_name="big.zip"))
    _, big = await hermit.finished(2)
    assert telegram.shown() == [
        "Sorry, I can't read a story.",
        "Sorry, I can't read the file big.zip.",
    ]
    assert "file is too big" in str(big["timeline"]) and not agent.requests


@pytest.mark.parametrize(
    ("start", "size", "methods"),
    [
        (PNG, 10 << 20, ["sendPhoto"]),
        (PNG, (10 << 20) + 1, ["sendDocument"]),
        (b"no picture", 20, ["sendPhoto", "sendDocument"]),
    ],
)
async def test_a_picture_goes_as_a_photo_if_it_can(
    hermit, telegram, connect, agent, start, size, methods
):
    await connect()
    name, data = "Größe 1.png", start.ljust(size)
    agent.will("Your chart", File(name=name, media_type="image/png", data=data))
    telegram.say("@hermit_test_bot draw", chat=FORUM, topic=55)
    await hermit.finished()
    text, file = telegram.posts_in(FORUM)
    assert (text.text, text.topic, file.text, file.topic) == ("Your chart", 55, name, 55)
    assert file.data == data
    assert [call.method for call in telegram.calls if "chat_id" in call.params][1:] == methods


async def test_a_file_over_the_limit_fails_visibly(hermit, telegram, connect, agent):
    await connect()
    agent.will("Here", File(name="a.zip", media_type="application/zip", data=bytes((50 << 20) + 1)))
    telegram.say("Go")
    [turn] = await hermit.finished()
    assert turn["status"] == "failed" and "50 MB" in turn["reason"]
    assert "couldn't be delivered" in telegram.shown()[-1]
