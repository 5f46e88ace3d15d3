from tests.conversation.platforms import on
from tests.conversation.platforms.base import Can, Upload
from tests.support.files import pdf

PHOTO = Upload("sea.jpg", "image/jpeg", b"\xff\xd8\xff\xe0 the sea")
OTHER = Upload("hill.jpg", "image/jpeg", b"\xff\xd8\xff\xe0 a hill")


async def in_view(request):
    """The bytes of each file that the agent can see."""
    earlier = [file for entry in request.history for file in entry.files]
    return [await file.read() for file in (*earlier, *request.files)]


@on(Can.FILES)
async def test_a_photo_is_still_there_for_a_follow_up(platform, ask):
    await ask("", file=PHOTO)
    assert await in_view(await ask("And in its corner?")) == [PHOTO.data]


@on(Can.QUOTE)
async def test_a_quote_brings_its_file(platform, hermit, ask):
    posted = await platform.say("", file=PHOTO)
    await hermit.finished()
    await ask(f"{platform.prefix}new")
    assert await in_view(await ask("What is this?", quote=posted)) == [PHOTO.data]


@on(Can.QUOTE, Can.GROUP)
async def test_a_quote_brings_someone_elses_file(platform, ask):
    posted = await platform.say("", by="bob", group=True, mention=False, file=PHOTO)
    await ask(f"{platform.prefix}new", group=True)
    request = await ask("What is this?", group=True, quote=posted)
    assert await in_view(request) == [PHOTO.data]


@on(Can.FILES, Can.GROUP)
async def test_a_file_in_a_group_comes_with_the_question_after_it(platform, agent, ask):
    await ask("", by="bob", group=True, mention=False, file=PHOTO)
    assert not agent.requests
    assert await in_view(await ask("What did Bob post?", group=True)) == [PHOTO.data]


@on(Can.FILES)
async def test_a_text_only_agent_reads_a_csv_and_a_pdf(platform, agent, ask):
    agent.takes = ()
    table = "Name;Straße;Betrag\r\nJürgen Müller;Königsallee 3;12,50 €\r\nRené Weiß;Große Gasse;7 €"
    request = await ask("", file=Upload("people.csv", "text/csv", table.encode("cp1252")))
    assert "Jürgen Müller;Königsallee 3;12,50 €" in request.text and not request.files
    request = await ask("", file=Upload("bill.pdf", "application/pdf", pdf("Total 42")))
    assert "Total 42" in request.text and not request.files


@on(Can.FILES, Can.GROUP)
async def test_a_strangers_file_stays_out(platform, hermit, agent, ask):
    await hermit.ok("PATCH", "/api/agents/bot", {"access": "private"})
    await ask("Hello")
    await hermit.set_sender(platform.ann)
    await ask("", group=True, mention=False, file=PHOTO)
    theirs = await platform.say("", by="bob", group=True, mention=False, file=OTHER)
    quote = theirs if Can.QUOTE in platform.can else None
    request = await ask("What are these?", group=True, quote=quote)
    assert await in_view(request) == [PHOTO.data] and "hill" not in repr(request)
