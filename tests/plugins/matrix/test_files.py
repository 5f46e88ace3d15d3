import pytest
from hermit_channel_matrix import manifest

from hermit.sdk import OutgoingFile
from hermit.sdk.audio import opus_seconds
from hermit.sdk.testing import Harness
from tests.fakes.matrix import ROOM, FakeMatrix
from tests.support.audio import OPUS

TO = {"room": ROOM, "thread": None, "answers": None}


@pytest.mark.parametrize("data", [OPUS, b"OggS, but Vorbis"], ids=["opus", "other"])
async def test_opus_goes_as_a_voice_note(data):
    async with FakeMatrix() as server, Harness(manifest, server.config) as channel:
        await channel.connect()
        file = OutgoingFile(address=TO, name="a.ogg", media_type="audio/ogg", data=data, key="k")
        await channel.handle.send_file(file)
    [sent] = server.sent.values()
    assert sent["msgtype"] == "m.audio"
    assert ("org.matrix.msc3245.voice" in sent) == (data is OPUS)
    if data is OPUS:
        length = round(opus_seconds(OPUS) * 1000)
        assert sent["info"]["duration"] == sent["org.matrix.msc1767.audio"]["duration"] == length
