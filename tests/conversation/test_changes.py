"""Edits and deletions, in the forms that only one platform has."""

import pytest

from agents.models import Turn
from hermit.sdk.testing import until
from tests.conversation import platforms
from tests.fakes import discord, github, slack, telegram


def only(platform):
    return pytest.mark.parametrize("platform", [platform], indirect=True, ids=[platform.key])


@pytest.fixture
async def asked(platform, hermit, agent):
    """The agent is busy. Awaiting this gives what it is asked next, once all before is stored."""
    gate, in_group = agent.will_pause("", "Done"), platform.key == "telegram"
    await platform.say("First", group=in_group)
    await until(lambda: agent.running)

    async def said(edited=0, deleted=0):
        await platform.say("Last", group=in_group)
        await until(lambda: Turn.objects.filter(text="Last").exists())
        changes = Turn.objects.values_list("change", flat=True)
        wanted = ["deleted"] * deleted + ["edited"] * edited
        await until(lambda: sorted(changes.exclude(change=None)) == wanted)
        gate.set()
        await hermit.finished(2)
        return [request.said for request in agent.requests[1:]]

    return said


@only(platforms.Telegram)
async def test_a_caption_is_edited_in_a_group(platform, asked):
    fake = platform.fake
    mention, photo = f"@{fake.bot['username']}", fake.photo(b"1")
    posted = fake.say(f"{mention} Old", chat=telegram.GROUP, photo=photo)
    for text, later in (("New", 2), ("Older", 1)):
        now = fake.message(f"{mention} {text}", chat=telegram.GROUP, photo=photo)
        now |= {"message_id": posted["message_id"], "edit_date": posted["date"] - 10 + later}
        fake.push({"edited_message": now})
    assert await asked(edited=1) == ["New\nLast"]


@only(platforms.Slack)
async def test_a_preview_is_no_edit_and_a_tombstone_is_a_deletion(platform, asked):
    link, root, other = [await platform.say(text) for text in ("Link", "Root", "Mine")]
    for message in (
        link | {"attachments": [{"text": "A preview"}]},
        root | {"subtype": "tombstone", "user": "USLACKBOT", "text": "This message was deleted."},
        other | {"text": "Not mine", "edited": {"user": slack.BOB, "ts": other["ts"]}},
    ):
        await platform._changed("message_changed", message=message)
    assert await asked(deleted=1) == ["Link\nMine\nLast"]


@only(platforms.Discord)
async def test_an_embed_is_no_edit_and_a_purge_deletes(platform, asked):
    link, *purged = [await platform.say(text) for text in ("Link", "a", "b")]
    platform.fake.dispatch("MESSAGE_UPDATE", link | {"embeds": [{"description": "A preview"}]})
    ids = {"ids": [it["id"] for it in purged], "channel_id": discord.dm(discord.ANN)}
    platform.fake.dispatch("MESSAGE_DELETE_BULK", ids)
    assert await asked(deleted=2) == ["Link\nLast"]


@only(platforms.Discord)
async def test_each_slash_command_gets_its_own_answer(platform, asked):
    await platform.say("a")
    platform.fake.dispatch("INTERACTION_CREATE", platform.fake.command("ask", "b"))
    assert await asked() == ["a", "b", "Last"]


@only(platforms.Feishu)
async def test_an_update_has_the_shape_of_a_message(platform, asked):
    posted, event = await platform.say("Old"), platform.fake.event("New")
    event["header"]["event_type"] = "im.message.updated_v1"
    event["event"]["message"] |= {"message_id": posted, "update_time": "1761800000000"}
    await platform.fake.emit(event)
    assert await asked(edited=1) == ["New\nLast"]


@only(platforms.GitHub)
async def test_a_maintainer_cannot_edit_in_someones_name(platform, asked):
    await platform.edit(await platform.say("Mine") | {"sender": github.BOB}, "Not mine")
    assert await asked() == ["Mine\nLast"]


@only(platforms.Signal)
async def test_a_change_may_name_the_latest_edit(platform, asked):
    async def edit(posted, text):
        envelope = platform.fake.envelope(text)
        data = envelope.pop("dataMessage")
        envelope["editMessage"] = {"targetSentTimestamp": posted["timestamp"], "dataMessage": data}
        await platform.fake.emit(envelope)
        return envelope

    await edit(await edit(await platform.say("One"), "Two"), "Three")
    await platform.delete(await edit(await platform.say("Gone"), "Soon"))
    assert await asked(edited=1, deleted=1) == ["Three\nLast"]


@only(platforms.WhatsApp)
async def test_an_edit_and_a_revocation(platform, asked):
    old, gone = [(await platform.say(text))["id"] for text in ("Old", "Gone")]
    now = {"type": "text", "text": {"body": "New"}}
    await platform.fake.say({"original_message_id": old, "message": now}, "edit")
    await platform.fake.say({"original_message_id": gone}, "revoke")
    assert await asked(edited=1, deleted=1) == ["New\nLast"]
