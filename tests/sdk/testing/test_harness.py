import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest
from yarl import URL

from hermit.sdk import (
    AwaitingExternal,
    AwaitingUserInput,
    Begun,
    ChannelHandle,
    Config,
    Done,
    Failed,
    MarkupRefused,
    Message,
    NeedsSetup,
    Refused,
    Remark,
    Secret,
    Sender,
    SetupError,
    TextFormat,
)
from hermit.sdk.testing import FakeServer, Harness, SetupHarness
from tests.sdk.testing.samples import manifest_for


def plugin(handle=None, contexts=None, **fields):
    async def start(config, ctx):
        if contexts is not None:
            contexts.append(ctx)
        return handle

    return replace(manifest_for(""), start=start, **fields)


@pytest.fixture(params=["fake", "real"])
async def either(request, hermit, agent, register):
    """A context and its agent: the kit's, then the gateway's."""
    if request.param == "real":
        register(plugin(contexts=(contexts := [])))
        await hermit.add_agent()
        await hermit.add_channel("sample")
        yield contexts[-1], agent
    else:
        async with Harness(plugin()) as channel:
            yield channel.ctx, channel.agent


async def outline(events):
    return [getattr(event, "delta", event.type) async for event in events]


async def test_a_repeated_id_gives_the_first_outcome(either):
    ctx, agent = either
    agent.will("a", "b")
    agent.will(Failed("No."))
    turns = [await outline(ctx.agent.invoke("s", "hi", id=id)) for id in "1122"]
    assert turns == [["a", "b", "completed"], ["ab", "completed"], ["failed"], ["failed"]]


async def test_a_busy_session_fails_retryably_and_abort_frees_it(either):
    ctx, agent = either
    agent.will("a", asyncio.Event())
    first = ctx.agent.invoke("s", "one")
    await anext(first)
    [busy] = [event async for event in ctx.agent.invoke("s", "two", id="2")]
    assert busy.retryable
    assert await ctx.control.abort("s")
    assert await outline(first) == ["failed"]
    assert not await ctx.control.abort("s")
    assert await outline(ctx.agent.invoke("s", "two", id="2")) == ["You said: two", "completed"]


async def test_state_is_json(either):
    ctx, _ = either
    await ctx.state.set("k", {"pair": (1, 2)})
    assert await ctx.state.get("k") == {"pair": [1, 2]}
    await ctx.state.delete("k")
    assert await ctx.state.get("k", "gone") == "gone"
    with pytest.raises(TypeError):
        await ctx.state.set("k", object())


async def test_text_of_the_wrong_type_costs_only_its_own_event():
    def translate(fields):
        return Message(id="1", session="s", **fields)

    async with Harness(plugin()) as channel:
        events = [{"text": 7}, {"quoted": Remark(Sender("a"), {"a": 1})}, {"text": "fine"}]
        await channel.ctx.ingest(events, translate)
    assert [message.text for message in channel.ctx.messages] == ["fine"]
    assert len(channel.ctx.notices) == 2


async def test_closing_the_events_stops_the_turn():
    async with Harness(plugin()) as channel:
        events = channel.ctx.agent.invoke("s", "hi")
        await anext(events)
        await events.aclose()
    assert channel.agent.stopped == channel.agent.calls != []


async def test_a_reply_is_split_and_falls_back_to_plain_text():
    async def send(message):
        if message.formatted and message.index:
            raise MarkupRefused("No.")
        return message.text

    async with Harness(plugin(ChannelHandle(send=send, text=TextFormat(limit=12)))) as channel:
        assert await channel.send({}, "**first**\n\n**second**") == ["first", "**second**"]


async def test_connect_is_repeated_until_it_is_refused():
    errors = [OSError("Cut."), NeedsSetup("Signed out.")]

    async def connect(ready):
        raise errors.pop(0)

    async with Harness(plugin(ChannelHandle(connect=connect))) as channel:
        with pytest.raises(NeedsSetup):
            await channel.connect()


async def test_other_hosts_are_out_of_reach():
    request = SimpleNamespace(method="GET", url=URL("http://chat.example/"), proxy=None)
    async with Harness(plugin()) as channel:
        with pytest.raises(Refused, match="FakeServer"):
            await channel.network._guard(request, proceed=None)


@pytest.mark.parametrize(
    ("host", "proxy"), [("chat.example", None), ("127.0.0.1", "socks5://proxy.example")]
)
async def test_so_are_raw_sockets_to_them(host, proxy, monkeypatch):
    monkeypatch.setattr("hermit.sdk.tcp.connect", None)
    async with Harness(plugin(), {"proxy": proxy}) as channel:
        with pytest.raises(Refused, match=r"do not call \w+\.example"):
            async with channel.ctx.http.socket(host, 6697):
                pass


async def test_so_are_socks_proxies_on_them(monkeypatch):
    monkeypatch.setattr("hermit.sdk.proxies.socks_tunnel", None)
    async with (
        Harness(plugin(), {"proxy": "socks5://proxy.example"}) as channel,
        FakeServer() as it,
    ):
        with pytest.raises(Refused, match=r"do not call proxy\.example"):
            await channel.ctx.http.request("GET", it.url)


class Settings(Config):
    token: Secret


class Steps:
    async def begin(self, input, ctx):
        await ctx.store.set("user", input["user"])
        return Begun("own id", AwaitingUserInput(fields=[]))

    async def submit(self, session_id, input, ctx):
        return AwaitingExternal(
            instructions=session_id, redirect_url=(await ctx.oauth_redirect()).state
        )

    async def poll(self, session_id, ctx):
        raise Refused("Too early.")

    async def callback(self, session_id, query, ctx):
        return Done({query["key"]: await ctx.store.get("user")})


async def test_setup_steps():
    async with SetupHarness(plugin(setup=Steps(), config_model=Settings)) as setup:
        assert (await setup.begin(user="ann")).kind == "awaiting_user_input"
        assert (await setup.submit()).instructions == "own id"
        assert await setup.poll() == SetupError("Too early.")
        assert await setup.callback(key="token") == Done({"token": "ann"})
        with pytest.raises(ValueError, match="tokn"):
            await setup.callback(key="tokn")
