import re
from base64 import b64encode

from hermit.sdk import File
from tests.conversation.platforms import on
from tests.conversation.platforms.base import Can
from tests.support.audio import OPUS

PICTURE = b"\x89PNG\r\n\x1a\n a chart"


@on(Can.MARKUP)
async def test_awkward_markdown_shows_as_it_was_meant(platform, agent, ask):
    agent.will(r"**注意：**请保存 C:\work\.env, so A $\rightarrow$ B costs $5 or $10 for a_b_c")
    await ask("Tell me")
    meant = r"注意：请保存 C:\work\.env, so A → B costs $5 or $10 for a_b_c"
    assert re.sub("[\u200b\u2060]", "", platform.seen()).strip() == meant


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
