from base64 import b64encode

import pytest

from agents.backends import pictures, wire
from hermit.gateway.turns import agent_call
from hermit.sdk import collect

DATA = b64encode(PICTURE := bytes(range(256))).decode()
OPENING = "![a cat](data:image/png;base64,"


@pytest.mark.parametrize("rest", [f"{DATA})", f'{DATA} "Tom")', f"{DATA[:76]}\n{DATA[76:]})"])
def test_no_cut_of_a_picture_shows_its_data(rest):
    for end in range(len(rest)):
        assert pictures.from_markdown(f"See {OPENING}{rest[:end]}")[:2] == ("See ", [])
    text, [picture], unfinished = pictures.from_markdown(f"See {OPENING}{rest}!")
    assert (text, picture.data, unfinished) == ("See !", PICTURE, "")


@pytest.mark.parametrize(
    "text",
    [
        f"`{OPENING}{DATA})`",
        f"```md\n{OPENING}{DATA})\n```",
        f"Write {OPENING}iVBOR...) in your page.",
        f'<img src="data:image/png;base64,{DATA}">',
    ],
)
def test_an_example_stays(text):
    assert pictures.from_markdown(text) == (text, [], "")


@pytest.mark.parametrize(
    ("before", "opening"),
    [
        ("Press the ` key. ", OPENING),
        ("A stray `tick\n", OPENING),
        ("``a`b`` ", OPENING),
        ("", "[Download](data:image/png;base64,"),
        ("", "![](data:image/png;charset=utf-8;base64,"),
    ],
)
def test_no_other_way_of_writing_it_shows_its_data(before, opening):
    text, [picture], _ = pictures.from_markdown(f"{before}{opening}{DATA})")
    assert (text, picture.data) == (before, PICTURE)


@pytest.mark.parametrize("after", ["", "\n\n(Cut short.)"])
async def test_a_picture_that_breaks_off(bot, model, after):
    await bot.start("openai", model.config)
    model.will(f"See {OPENING}{DATA}{after}")
    assert (await bot.ask())["reply"] == f"See (A picture could not be read.){after}"


async def test_a_picture_counts_as_a_file_and_not_as_text(bot, model, sent_files, monkeypatch):
    monkeypatch.setattr(agent_call, "MAX_ANSWER", 100)
    await bot.start("openai", model.config)
    model.will(OPENING, *["AAAA" * 100] * 20, ")")
    assert (await bot.ask())["status"] == "answered"
    assert sent_files == [("picture.png", "image/png", bytes(6000))]
    monkeypatch.setattr(agent_call, "MAX_FILES", 1)
    model.will(f"{OPENING}AAAA){OPENING}AAAA)")
    assert "over 1 files" in (await bot.ask())["reason"]


async def test_an_endless_picture_is_stopped(bot, monkeypatch):
    monkeypatch.setattr(agent_call, "MAX_ANSWER", 100)
    monkeypatch.setattr(wire, "MAX_BYTES", 1000)
    await bot.start("echo")
    assert "has a picture of over" in (await bot.ask(OPENING + "A" * 2000))["reason"]


async def test_a_caller_who_cannot_be_sent_files_gets_the_markdown(bot, chat):
    await bot.start("echo")
    text = f"{OPENING}{DATA})"
    assert (await collect(chat.contexts[-1].agent.invoke("s", text))).text == text
