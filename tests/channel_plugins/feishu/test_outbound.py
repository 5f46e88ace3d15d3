import asyncio
import time
from dataclasses import replace

import pytest

from channel_plugins.feishu import cards
from hermit.sdk import OutgoingFile, Refused, RetryLater
from hermit.sdk.audio import opus_seconds
from tests.fakes.feishu import ANN, dm
from tests.support.audio import OPUS

TO = {"chat": dm(ANN)}


async def test_a_refused_token_is_renewed_once_for_all(channel, feishu):
    await channel.send(TO, "One")
    feishu.tokens.clear()
    await asyncio.gather(*(channel.send(TO, "More") for _ in range(10)))
    assert (len(feishu.shown()), len(feishu.tokens)) == (11, 1)


async def test_a_token_is_renewed_before_it_ends(channel, feishu, monkeypatch):
    await channel.send(TO, "One")
    feishu.calls.clear()
    later = time.time() + 7000
    monkeypatch.setattr(time, "time", lambda: later)
    await channel.send(TO, "Two")
    assert [name for name, _ in feishu.calls] == ["token", "create"]


async def test_a_download_renews_the_token_too(channel, feishu):
    await channel.connect()
    feishu.files["img_1"] = b"picture"
    await feishu.say({"image_key": "img_1"}, kind="image")
    [message] = await channel.received()
    feishu.tokens.clear()
    assert [part async for part in channel.handle.download(message.attachments[0])] == [b"picture"]


async def test_many_tables_are_spread_over_cards(channel, feishu):
    await channel.send(TO, "\n\n".join(f"| h{n} | b |\n|---|---|\n| 1 | 2 |" for n in range(8)))
    assert {message["message_type"] for message in feishu.sent()} == {"interactive"}
    assert "".join(feishu.shown()).count("| h") == 8


async def test_tags_and_images_stay_text_and_code_stays_as_it_is(channel, feishu):
    await channel.send(TO, "<font>1 < 2</font> ![cat](https://x.test/c.png) `<b>![x]`")
    assert feishu.shown() == [
        "&#60;font>1 < 2&#60;/font> !\u200b[cat](https://x.test/c.png) `<b>![x]`"
    ]


async def test_a_repeated_start_streams_into_the_first_card(channel, feishu):
    [first], [final] = channel.outgoing(TO, "One", preview=True), channel.outgoing(TO, "One two")
    feishu.cut("create")
    with pytest.raises(RetryLater):
        await channel.handle.stream.start(first)
    await channel.restart()
    await channel.handle.stream.finish(await channel.handle.stream.start(first), final, "One")
    assert feishu.shown() == ["One two"] and channel.ctx.state.values == {}


async def test_the_sequence_rises_on_a_clock_that_stands_or_went_back(channel, feishu, monkeypatch):
    now = cards._now()
    monkeypatch.setattr(cards, "_now", lambda: now)
    ref = await channel.handle.stream.start(*channel.outgoing(TO, "0", preview=True))
    for text in ("1", "2", "3", "4"):
        if text == "3":
            assert len(feishu.called("stream")) == 2
            now -= 60_000
            await channel.restart()
        await channel.handle.stream.update(ref, *channel.outgoing(TO, text, preview=True), "")
        assert feishu.shown() == [text]


async def test_a_fresh_token_that_is_refused_too_is_tried_later(channel, feishu):
    feishu.fail("create", 99991663, times=2)
    [message] = channel.outgoing(TO, "One")
    with pytest.raises(RetryLater, match="fresh token was refused") as refusal:
        await channel.handle.send(message)
    assert not refusal.value.outcome_unknown
    assert len(feishu.called("create")) == 2 and not feishu.shown()
    await channel.handle.send(message)
    assert feishu.shown() == ["One"]


async def test_a_message_or_a_streaming_card_is_deleted_and_may_be_gone_already(channel, feishu):
    [preview] = channel.outgoing(TO, "Card", preview=True)
    refs = [
        await channel.handle.stream.start(preview),
        await channel.handle.send(replace(*channel.outgoing(TO, "Text"), key="other")),
    ]
    assert feishu.shown() == ["Card", "Text"]
    for ref in refs * 2:
        await channel.handle.delete(TO, ref)
    assert not feishu.shown() and len(feishu.called("delete")) == 4


async def test_any_other_refusal_to_delete_is_raised(channel, feishu):
    ref = await channel.handle.send(*channel.outgoing(TO, "Text"))
    feishu.fail("delete", 230009)
    with pytest.raises(Refused, match="230009"):
        await channel.handle.delete(TO, ref)


@pytest.mark.parametrize(("data", "kind"), [(OPUS, "audio"), (b"OggS, but Vorbis", "file")])
async def test_opus_goes_as_a_voice_note(channel, feishu, data, kind):
    file = OutgoingFile(address=TO, name="a.ogg", media_type="audio/ogg", data=data, key="k")
    await channel.handle.send_file(file)
    assert [message["message_type"] for message in feishu.sent()] == [kind]
    assert list(feishu.files.values()) == [data]
    assert list(feishu.durations.values()) == ([round(opus_seconds(OPUS) * 1000)] * (data is OPUS))
