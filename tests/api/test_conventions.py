import aiohttp
import pytest

from hermit.gateway.sessions import follower
from hermit.sdk.testing import until


@pytest.fixture
async def channel(hermit, chat):
    await hermit.add_agent()
    return await hermit.add_channel("chat")


async def test_a_wrong_method_is_an_error_like_any_other(hermit):
    answer = await hermit.call("PUT", "/api/agents", {})
    assert (answer.status, answer.body["error"]["code"]) == (405, "method_not_allowed")
    assert set(answer.headers["Allow"].split(", ")) == {"GET", "POST"}


async def test_an_id_of_the_wrong_shape_is_not_found(hermit, channel):
    answer = await hermit.call("PATCH", "/api/agents/bot/senders/nobody", {"status": "allowed"})
    assert (answer.status, answer.body["error"]["code"]) == (404, "not_found")


async def test_an_idempotency_key_is_refused_for_another_recipient(hermit, channel):
    path, key = f"{hermit.path(channel)}/messages", {"Idempotency-Key": "one"}
    answers = [
        await hermit.call("POST", path, {"to": to, "text": "Hi"}, headers=key)
        for to in ("ann", "chat:ann", "bob")
    ]
    assert [answer.status for answer in answers] == [202, 202, 409]
    audited = [event["action"] for event in await hermit.ok("GET", "/api/audit")]
    assert audited.count("turn.send") == 1


@pytest.mark.parametrize(
    "config", [{"proxy": "http://user:pa[ss@127.0.0.1:1"}, {"token": "••••••••first-bot:new"}]
)
async def test_a_secret_that_was_pasted_badly_is_named(hermit, channel, config):
    answer = await hermit.call("PATCH", hermit.path(channel), {"config": config})
    assert (answer.status, answer.body["error"]["field"]) == (400, *config)
    assert "pa[ss" not in answer.body["error"]["message"]


async def test_a_slots_open_streams_are_capped(hermit, channel, monkeypatch):
    monkeypatch.setattr(follower, "MAX_FOLLOWERS", 1)
    slot = await hermit.ok("POST", "/api/agents/bot/channels", {"namespace": "irc"})
    room, auth = "/api/agents/bot/sessions/irc:room", {"Authorization": f"Bearer {slot['token']}"}

    async def post(query):
        path = f"{room}/messages{query}"
        return (await hermit.call("POST", path, {"text": "Hi"}, headers=auth)).status

    async def has_room():
        return await post("?wait=true") == 200

    async with aiohttp.request("GET", f"{hermit.url}{room}/events", headers=auth):
        assert [await post("?wait=true"), await post("")] == [503, 200]
        assert len(await hermit.turns()) == 1
    await until(has_room)
