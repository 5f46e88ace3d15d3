import pytest

from hermit.gateway import files
from hermit.gateway.turns import downloads
from hermit.sdk import Attachment, File, Group


def picture(name, **fields):
    return Attachment(ref={"name": name}, name=name, **{"media_type": "image/png", **fields})


@pytest.fixture
def fetched(chat):
    names = []

    async def download(attachment):
        names.append(attachment.ref["name"])
        yield b"bytes of "
        yield attachment.name.encode()

    chat.options["download"] = download
    return names


async def test_an_album_is_one_turn_even_if_only_its_caption_mentions_the_bot(
    fetched, rest_wait, hermit, chat, agent, channel
):
    for name in "abc":
        await chat.say(
            "Look" * (name == "b"),
            attachments=(picture(name),),
            album="1",
            group=Group("team"),
            mentioned=name == "b",
        )
    await rest_wait()
    await hermit.finished(3)
    assert sorted(data for _, _, data in agent.files) == [b"bytes of %c" % c for c in b"abc"]
    assert len(agent.requests) == len(chat.shown("team")) == 1


async def test_a_strangers_file_is_not_downloaded(fetched, hermit, chat):
    await hermit.add_agent(access="private")
    await hermit.add_channel("chat")
    await chat.say("", attachments=(picture("a"),))
    await hermit.finished()
    assert fetched == []


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ({"unsupported": "a sticker"}, "a sticker"),
        ({"attachments": (picture("a.zip", media_type="application/zip"),)}, "the file a.zip"),
        ({"attachments": (picture("understated", size=1),)}, "the file understated"),
    ],
)
async def test_what_cannot_be_read_gets_a_visible_answer(
    fetched, hermit, chat, agent, channel, monkeypatch, content, said
):
    monkeypatch.setattr(downloads, "MAX_DOWNLOAD_BYTES", 15)
    agent.takes = ("image/",)
    await chat.say("", **content)
    await chat.say("With text", **content)
    await hermit.finished(2)
    assert chat.shown()[0] == f"Sorry, I can't read {said}."
    assert agent.texts == [f"[Also sent, but not readable here: {said}]\nWith text"]


async def test_files_follow_the_text_and_go_with_their_channel(hermit, chat, agent, settings):
    async def send_file(file):
        await chat.called("file", file)

    chat.options["send_file"] = send_file
    await hermit.add_agent()
    channel = await hermit.add_channel("chat")
    agent.will("Here", File("../../chart.png", "image/png", b"png"))
    await chat.say("Hello")
    await hermit.finished()
    assert chat.methods() == ["send", "file"]
    assert chat.calls[1][1].data == b"png"
    [stored] = settings.MEDIA_ROOT.glob("*/*")
    await hermit.ok("DELETE", hermit.path(channel))
    assert not stored.exists()


async def test_a_channel_without_files_says_so(hermit, chat, agent, channel):
    agent.will(File("chart.png", "image/png", b"png"))
    await chat.say("Hello")
    await hermit.finished()
    assert chat.shown() == ["(Files cannot be sent in this chat: chart.png)"]


@pytest.mark.parametrize(
    ("head", "media_type"),
    [(b"\x89PNG\r\n\x1a\n", "image/png"), (b"RIFF\x10\0\0\0WEBPVP8 ", "image/webp")],
)
async def test_a_picture_is_labelled_by_its_content(hermit, chat, agent, head, media_type):
    async def download(attachment):
        yield head + bytes(100)

    chat.options["download"] = download
    await hermit.add_agent()
    await hermit.add_channel("chat")
    await chat.say("", attachments=(picture("photo", media_type="image/jpeg"),))
    await hermit.finished()
    assert agent.files == [("photo", media_type, head + bytes(100))]


async def test_an_answers_file_outlasts_a_full_store(hermit, chat, agent, monkeypatch):
    sent, storage, failures = [], files.default_storage, ["open", "save", "save"]

    def flaky(name):
        working = getattr(storage, name)

        def call(*arguments):
            if name in failures:
                failures.remove(name)
                raise OSError(28, "No space left on device")
            return working(*arguments)

        return call

    async def send_file(file):
        sent.append(file.data)

    for name in ("open", "save"):
        monkeypatch.setattr(storage, name, flaky(name))
    chat.options["send_file"] = send_file
    await hermit.add_agent()
    await hermit.add_channel("chat")
    agent.will(File("chart.png", "image/png", b"png"))
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert (turn["status"], sent, len(agent.requests)) == ("answered", [b"png"], 1)
    assert "No space left" in str(turn["timeline"])
