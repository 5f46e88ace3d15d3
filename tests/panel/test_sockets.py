import shutil

import aiohttp
import pytest

from hermit.panel import sockets
from tests.support.browser import cookies_of, operator

CHAT = "/ws/agents/bot/chat"


@pytest.fixture
async def dial(hermit):
    await hermit.add_agent()
    async with aiohttp.ClientSession(hermit.url) as http:

        async def connect(path, who, origin=hermit.url):
            cookies = cookies_of(who) if who else {}
            headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())}
            return await http.ws_connect(path, headers=headers, origin=origin)

        yield connect


async def test_who_may_open_a_socket(hermit, dial):
    admin, viewer = operator(), operator("viewer", bot="viewer")
    refused = [
        ("/ws/live", None, hermit.url),
        ("/ws/live", admin, "https://example.com"),
        ("/ws/live", admin, "http://127.0.0.1:1"),
        ("/ws/live", admin, None),
        (CHAT, viewer, hermit.url),
        (CHAT, admin, "null"),
        ("/ws/nowhere", admin, hermit.url),
    ]
    for attempt in refused:
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await dial(*attempt)
    assert "log" in await (await dial(CHAT, operator("owner", bot="owner"))).receive_json()


async def test_news_of_other_agents_is_not_passed_on(hermit, dial):
    live = await dial("/ws/live", operator("viewer", bot="viewer"))
    hermit.gateway.bus.publish("sender", id=1, agent="other", status="allowed")
    hermit.gateway.bus.publish("conversation", id=1, agent="bot", paused=True)
    heard = []
    while "conversation" not in heard:
        heard += (await live.receive_str()).split()
    assert "sender" not in heard


async def test_a_trouble_from_before_the_socket_opened_is_told(hermit, dial, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: (100 << 20, 0, 0))
    await hermit.gateway.vitals.measure_disk()
    await hermit.gateway.vitals.look()
    live = await dial("/ws/live", operator())
    assert "vitals" in (await live.receive_str(timeout=30)).split()


async def test_sockets_close_when_the_role_is_gone(hermit, dial, monkeypatch, caplog):
    owner = operator("owner", bot="owner")
    chat = await dial(CHAT, owner)
    await chat.receive_json()
    owner.grants.update(role="viewer")
    for text in ("Hello", "Again"):
        await chat.send_str(text)
    assert (await chat.receive()).type == aiohttp.WSMsgType.CLOSE
    assert await hermit.turns() == []

    monkeypatch.setattr(sockets, "RECHECK_SECONDS", 0.02)
    live = await dial("/ws/live", owner)
    owner.delete()
    async for _ in live:
        pass
    assert live.close_code == 1000
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
