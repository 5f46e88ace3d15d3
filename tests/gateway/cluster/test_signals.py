import pytest

from hermit.gateway.bus import Bus
from hermit.gateway.cluster.signals import EVERYONE, SERVERS, SignalRelay
from hermit.gateway.tasks import Tasks
from hermit.sdk.testing import until


@pytest.fixture
async def buses(redis, settings):
    """Those of two servers."""
    settings.HERMIT_REDIS_URL = redis.url
    ends = [Bus() for _ in range(2)]
    tasks = [Tasks() for _ in ends]
    relays = [
        SignalRelay(its, end, EVERYONE, SERVERS) for its, end in zip(tasks, ends, strict=True)
    ]
    for each in relays:
        await each.start()
    yield ends
    for each in (*tasks, *relays):
        await each.close()


async def test_each_process_hears_each_signal_once(buses):
    heard = [[], []]
    for bus, signals in zip(buses, heard, strict=True):
        bus.subscribe("turn", signals.append)
    for number in range(1000):
        buses[number % 2].publish("turn", id=number)
    await until(lambda: min(map(len, heard)) >= 1000)
    for signals in heard:
        assert sorted(signal["id"] for signal in signals) == list(range(1000))


async def test_text_never_goes_on_after_a_lost_piece(buses, redis):
    worker, server = buses
    heard = []
    server.subscribe("session:a", lambda signal: heard.append(signal.get("delta", signal["type"])))

    def say(turn, kind, **more):
        worker.publish("session:a", turn=turn, type=kind, **more)

    say(1, "start")
    say(1, "text", delta="one")
    await until(lambda: "one" in heard)
    redis.call("ACL", "SETUSER", "default", "-publish")
    say(1, "text", delta="two")
    await until(lambda: redis.call("ACL", "LOG"))
    redis.call("ACL", "SETUSER", "default", "+publish")
    say(1, "text", delta="three")
    say(1, "end")
    say(2, "start")
    say(2, "text", delta="next")
    await until(lambda: "next" in heard)
    assert heard == ["start", "one", "end", "start", "next"]
