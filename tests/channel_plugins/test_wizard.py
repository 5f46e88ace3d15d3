import asyncio
import pickle
from dataclasses import replace

import pytest
from django.core.cache import caches
from yarl import URL

from channel_plugins.setup import sessions, wizard
from hermit.accounts.actors import Actor
from hermit.api import common
from hermit.sdk import (
    AwaitingExternal,
    AwaitingUserInput,
    Begun,
    Done,
    Refused,
    SetupField,
)
from hermit.sdk.testing import until
from tests.support.guided import PASSWORD, TOKEN, Guided

SETUP = "/api/agents/bot/channels/chat/setup"
GONE = {"kind": "error", "message": wizard.GONE.message}


@pytest.fixture
async def guided(hermit, chat, register, monkeypatch):
    """The tokens `owner` and `viewer` stand for people with those roles."""
    people = {role: Actor(role, grants={"bot": role}) for role in ("owner", "viewer")}
    for_token = common.for_token
    monkeypatch.setattr(common, "for_token", lambda token: people.get(token) or for_token(token))
    caches["setup"].clear()
    register(replace(chat.manifest, setup=(setup := Guided())))
    await hermit.add_agent()
    return setup


async def begin(hermit, how=None, **options):
    path = f"{SETUP}/{(await hermit.ok('POST', f'{SETUP}/begin', {}, **options))['sessionId']}"
    if how:
        await hermit.ok("POST", path, {"greeting": "Ahoy", "how": how}, **options)
    return path


async def state(hermit, path, given=None, **options):
    return (await hermit.ok("GET" if given is None else "POST", path, given, **options))["state"]


async def redirect_of(hermit, path):
    query = URL((await state(hermit, path))["redirectUrl"]).query
    return URL(query["redirect_uri"]).with_query(state=query["state"])


async def test_several_forms_end_in_a_config_and_no_row(hermit, guided):
    begun = await hermit.ok("POST", f"{SETUP}/begin")
    assert [field["key"] for field in begun["state"]["fields"]] == ["greeting", "how"]
    assert len(begun["sessionId"]) > 40
    path = f"{SETUP}/{begun['sessionId']}"
    await state(hermit, path, {"greeting": "Ahoy", "how": "password"})

    wrong = await state(hermit, path, {"password": "battery staple"})
    assert wrong["fields"][0]["error"] == "[secret] is not the password."

    done = await state(hermit, path, {"password": PASSWORD})
    assert (done["kind"], done["config"]["token"]) == ("done", TOKEN)
    assert await hermit.ok("GET", "/api/agents/bot/channels") == []
    assert (await hermit.add_channel("chat", done["config"]))["config"]["greeting"] == "Ahoy"


async def test_a_device_flow_is_polled_and_then_stays_done(hermit, guided):
    path = await begin(hermit, "device")
    link = "https://provider.example/device?code=WXYZ-1234"
    assert await state(hermit, path) == {
        "kind": "awaiting_external",
        "instructions": "Enter `WXYZ-1234`.",
        "qrText": link,
        "redirectUrl": link,
        "pollIntervalMs": 50,
    }
    guided.approved = True
    done = await state(hermit, path)
    guided.approved, steps = False, len(guided.steps)

    assert done["kind"] == "done"
    assert await state(hermit, path) == await state(hermit, path, {"password": "x"}) == done
    assert len(guided.steps) == steps


async def test_an_oauth_state_works_once(hermit, guided):
    path = await begin(hermit, "oauth")
    back = str((await redirect_of(hermit, path)).update_query(code="abc"))

    answers = await asyncio.gather(*(hermit.call("GET", back, token="") for _ in range(4)))

    assert sorted(answer.status for answer in answers) == [200, 400, 400, 400]
    assert not any(TOKEN in answer.body for answer in answers)
    assert guided.steps.count("callback") == 1
    assert (await state(hermit, path))["config"]["token"] == TOKEN


async def test_a_denied_redirect_is_reported_by_the_next_poll(hermit, guided):
    path = await begin(hermit, "oauth")
    await hermit.call("GET", str((await redirect_of(hermit, path)).update_query(error="no")))
    assert await state(hermit, path) == {"kind": "error", "message": "Access was denied."}


async def test_a_redirect_needs_a_live_session(hermit, guided):
    path = await begin(hermit, "oauth")
    back = (await redirect_of(hermit, path)).update_query(code="abc")
    await hermit.ok("DELETE", path)
    for url in (back, back.update_query(state="guess"), back.with_query(None)):
        assert (await hermit.call("GET", str(url), token="")).status == 400
    assert "callback" not in guided.steps


async def test_a_session_answers_only_its_agent_type_and_owner(hermit, guided, chat, register):
    register(replace(chat.manifest, key="other", setup=guided))
    await hermit.add_agent("second")
    path = await begin(hermit)

    for other, token in (
        (path.replace("/bot/", "/second/"), None),
        (path.replace("/chat/", "/other/"), None),
        (f"{SETUP}/1", None),
        (path, "owner"),
    ):
        assert await state(hermit, other, token=token) == GONE
        assert await state(hermit, other, {"password": PASSWORD}, token=token) == GONE
        await hermit.ok("DELETE", other, token=token)

    assert guided.steps == ["begin"]
    assert (await hermit.call("GET", path, token="viewer")).status == 403
    assert (await hermit.call("GET", path, token="")).status == 401
    assert (await state(hermit, path))["kind"] == "awaiting_user_input"


async def test_a_session_expires(hermit, guided, monkeypatch):
    monkeypatch.setattr(sessions, "SESSION_SECONDS", 0.3)
    path = await begin(hermit)

    async def is_gone():
        return await state(hermit, path) == GONE

    await until(is_gone)


async def test_the_cache_holds_nothing_readable_and_evicts_no_live_session(hermit, guided):
    path = await begin(hermit, "password")
    await state(hermit, path, {"password": PASSWORD})
    held = pickle.dumps(caches["setup"]._cache)
    assert not any(text.encode() in held for text in (TOKEN, "Ahoy", path.rpartition("/")[2]))

    for alias in ("default", "setup"):
        caches[alias].set_many({f"filler{n}": n for n in range(3000)}, 5)
    assert (await state(hermit, path))["kind"] == "done"


async def test_cancel_tells_the_plugin_and_erases_its_values(hermit, guided):
    path = await begin(hermit, "device")
    assert await hermit.ok("DELETE", path) == await hermit.ok("DELETE", path) == {"ok": True}
    assert guided.steps.count("cancel") == 1
    assert await state(hermit, path) == GONE
    assert not [key for key in caches["setup"]._cache if ":store:" in key or ":session:" in key]


async def test_steps_never_overlap_and_cancel_wins(hermit, guided, monkeypatch):
    monkeypatch.setattr(wizard, "CANCEL_SECONDS", 0.01)
    path, release = await begin(hermit, "device"), asyncio.Event()

    async def slow(session_id, ctx):
        guided.steps.append("slow")
        await release.wait()
        return Done({"token": TOKEN})

    guided.poll = slow
    first = asyncio.create_task(state(hermit, path))
    await until(lambda: "slow" in guided.steps)
    queued = asyncio.create_task(state(hermit, path, {"password": PASSWORD}))
    assert (await state(hermit, path))["kind"] == "awaiting_external"
    await hermit.ok("DELETE", path)
    assert guided.steps == ["begin", "submit", "slow"]

    release.set()
    assert await first == await queued == await state(hermit, path) == GONE


async def stubborn():
    try:
        await asyncio.Future()
    except asyncio.CancelledError:
        await asyncio.sleep(0.5)


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (Refused("The service said no."), "The service said no."),
        (KeyError("ticket"), "The Chat plugin failed: KeyError: 'ticket'"),
        (SystemExit(3), "SystemExit"),
        (asyncio.CancelledError(), "did not answer"),
        (stubborn, "did not answer in time"),
        (None, "NoneType, which is not a setup state"),
        ({"kind": "done"}, "dict, which is not a setup state"),
        (Done({"token": object()}), "cannot be stored"),
        (Done(None), "done.config"),
        (Done({"token": "x" * 300_000}), "over 256 KiB"),
        (AwaitingUserInput(fields=[SetupField(key="a", label="A", type="colour")]), "0.type"),
        (AwaitingUserInput(fields=[SetupField(key="a", label="A")] * 2), "the same key"),
        (AwaitingExternal(instructions="", redirect_url="JavaScript:void(0)"), "not a link"),
        (AwaitingExternal(instructions="", qr_text="x" * 3000), "qr_text is over"),
    ],
)
async def test_a_faulty_plugin_gives_an_error_state(hermit, guided, monkeypatch, outcome, message):
    path = await begin(hermit)
    if outcome is stubborn:
        monkeypatch.setattr(wizard, "STEP_SECONDS", 0.05)

    async def faulty(*arguments):
        if isinstance(outcome, BaseException):
            raise outcome
        return await outcome() if callable(outcome) else outcome

    async def faulty_begin(*arguments):
        return Begun("1", await faulty())

    guided.begin, guided.poll, guided.submit, guided.cancel = faulty_begin, faulty, faulty, faulty
    for step in (path, None), (path, {}), (f"{SETUP}/begin", {}):
        failed = await state(hermit, *step)
        assert failed["kind"] == "error"
        assert message in failed["message"]
    assert await hermit.ok("DELETE", path) == {"ok": True}


async def test_only_admins_supply_addresses(hermit, guided):
    path = await begin(hermit, token="owner")
    for where in (f"{SETUP}/begin", path):
        for key in ("api_base", "http_url", "proxy"):
            refused = await hermit.call("POST", where, {key: "https://x.example"}, token="owner")
            assert (refused.status, refused.body["error"]["field"]) == (403, key)
    assert guided.steps == ["begin"]


async def test_anyone_may_send_back_an_address_that_the_plugin_offered(hermit, guided):
    async def offer(input, ctx):
        field = SetupField(key="api_base", label="Server", default="https://eu.example")
        return Begun("1", AwaitingUserInput(fields=[field]))

    guided.begin = offer
    given = {"api_base": "https://eu.example", "greeting": "Ahoy", "how": "device"}
    waiting = await state(hermit, await begin(hermit, token="owner"), given, token="owner")
    assert waiting["kind"] == "awaiting_external"


async def test_later_steps_use_the_proxy_given_at_the_start(hermit, guided, proxy):
    seen = []

    async def poll(session_id, ctx):
        seen.append(ctx.http.proxy_for("https://chat.example"))
        return Done({})

    guided.poll = poll
    begun = await hermit.ok("POST", f"{SETUP}/begin", {"proxy": f" {proxy.url}\n"})
    await state(hermit, f"{SETUP}/{begun['sessionId']}")
    assert seen == [proxy.url]
    refused = await hermit.call("POST", f"{SETUP}/begin", {"proxy": "nonsense"})
    assert (refused.status, refused.body["error"]["field"]) == (400, "proxy")


async def test_requests_that_cannot_work_name_the_cause(
    hermit, guided, chat, register, monkeypatch
):
    register(replace(chat.manifest, key="plain"))
    path, guided.submit = await begin(hermit), None
    monkeypatch.setattr(sessions, "MAX_SESSIONS", 1)
    for where, body, status, words in (
        (f"{SETUP}/begin".replace("chat", "plain"), {}, 400, "no interactive setup"),
        (f"{SETUP}/begin".replace("chat", "nope"), {}, 404, "No plugin provides"),
        (f"{SETUP}/begin".replace("bot", "nope"), {}, 404, "no such agent"),
        (f"{SETUP}/begin", [], 400, "not a JSON object"),
        (f"{SETUP}/begin", {}, 409, "Try again later"),
        (path, {}, 400, "takes no input"),
    ):
        answer = await hermit.call("POST", where, body)
        assert answer.status == status
        assert words in answer.body["error"]["message"]
