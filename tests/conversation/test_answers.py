from hermit.sdk import File
from tests.conversation.platforms import on
from tests.conversation.platforms.base import Can
from tests.support.audio import OPUS


@on(Can.VOICE)
async def test_audio_goes_as_a_voice_note(platform, hermit, agent):
    agent.will(File(name="answer.ogg", media_type="audio/ogg", data=OPUS))
    await platform.say("Sing")
    await hermit.finished()
    assert platform.files() == [("voice", OPUS)]
