"""Whom an invitation does not let in."""

from agents.models import Invitation, Sender


async def invite(hermit, channel):
    return (await hermit.ok("POST", f"{hermit.path(channel)}/invitations"))["code"]


async def test_it_lifts_no_block(hermit, chat, channel):
    await chat.say("Hello")
    await hermit.set_sender("ann", "blocked")
    await chat.say(await invite(hermit, channel))
    assert (Sender.objects.get().status, Invitation.objects.count()) == ("blocked", 1)


async def test_it_works_on_its_own_channel_only(hermit, chat, channel):
    await hermit.add_agent("private", access="private")
    await hermit.add_channel("chat", {"token": "second-bot:secret"}, agent="private")
    await chat.say(await invite(hermit, channel), ctx=chat.contexts[1])
    assert (Sender.objects.get().status, Invitation.objects.count()) == ("pending", 1)
