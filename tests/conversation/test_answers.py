from base64 import b64encode

from hermit.sdk import File
from tests.conversation.platforms import on
from tests.conversation.platforms.base import Can
from tests.support.audio import OPUS

PICTURE = b"\x89PNG\r\n\x1a\n a chart"


@on(Can.PICTURE)
async def test_a_picture_in_an_answer_goes_as_a_picture(platform, agent, ask):
    agent.will(f"Here: ![A chart](data:image/png;base64,{b64encode(PICTURE).decode()})")
    await ask("Draw")
    assert (platform.shown(), platform.files()) == (["Here:"], [("picture", PICTURE)])


@on(Can.VOICE)
async def test_audio_goes_as_a_voice_note(platform, agent, ask):
    agent.will(File(name="answer.ogg", media_type="audio/ogg", data=OPUS))
    await ask("Sing")
    assert platform.files() == [("voice", OPUS)]
