"""Who may post to the bot, and where the bot's own token goes."""

import time
from types import SimpleNamespace

import jwt
import pytest
from hermit_channel_teams import manifest, tokens
from hermit_channel_teams.api import Api
from hermit_channel_teams.config import Settings

from hermit.sdk import NeedsSetup, Refused
from hermit.sdk.testing import FakeServer, Harness
from tests.fakes.teams import ANN, APP, ISSUER, TENANT

KEYS = "/v1/.well-known/keys"
ANOTHER = "00000000-1111-2222-3333-444444444444"


@pytest.fixture
def clock(monkeypatch):
    """Of the cache of keys and tokens. Set how far it is `ahead`."""
    clock = SimpleNamespace(ahead=0, time=lambda: time.time() + clock.ahead)
    monkeypatch.setattr(tokens, "time", clock)
    return clock


async def test_each_claim_and_the_key_are_checked(teams, plugin, post):
    now, hello = int(time.time()), teams.message("Hello")
    claims = {"iss": ISSUER, "aud": APP, "exp": now + 60, "serviceurl": teams.service}
    wrong = {
        "another bot's": teams.token(aud=ANOTHER),
        "no audience": teams.token(aud=None),
        "Entra's": teams.token(iss=f"https://sts.windows.net/{TENANT}/"),
        "part of the issuer": teams.token(iss="https://api.botframework"),
        "expired": teams.token(exp=now - 400),
        "endless": teams.token(exp=None),
        "early": teams.token(nbf=now + 400),
        "another service's": teams.token(serviceurl=f"{teams.url}/amer/"),
        "no service": teams.token(serviceurl=None),
        "not endorsed": teams.token("other"),
        "unknown key": teams.token("new", signer="first"),
        "another signer": teams.token(signer="other"),
        "unsigned": jwt.encode(claims, None, "none", {"kid": "first"}),
        "shared secret": jwt.encode(
            claims, jwt.Key.load("first" * 8, "HS256"), "HS256", {"kid": "first"}
        ),
    }
    assert {why: await post(hello, it) for why, it in wrong.items()} == dict.fromkeys(wrong, 401)
    assert await post(hello | {"channelId": "webchat"}) == 403
    assert not plugin.ctx.offered and teams.calls.count(KEYS) == 1

    within = teams.token(exp=now - 200, serviceurl=teams.service.rstrip("/"))
    assert await post(hello, within) == 200 and plugin.ctx.offered


async def test_a_token_that_was_proven_still_ends(teams, post, clock, monkeypatch):
    token = teams.token(exp=int(time.time()) - 200)
    assert await post(teams.message("Hello"), token) == 200
    clock.ahead = 150
    monkeypatch.setattr(tokens, "LEEWAY_SECONDS", 150)  # PyJWT keeps its own time.
    assert await post(teams.message("Hello"), token) == 401


async def test_keys_are_learnt_kept_through_an_outage_and_withdrawn(teams, post, clock):
    hello, teams.keys_down = teams.message("Hello"), True
    assert await post(hello) == 503
    teams.keys_down, clock.ahead = False, 5
    assert await post(hello) == 200

    teams.keys["other"], clock.ahead = ["msteams"], 100
    teams.keys["new"] = ["msteams"]
    assert await post(hello, teams.token("new")) == 200

    teams.keys_down, clock.ahead = True, 90_000
    assert await post(hello) == 200
    del teams.keys["first"]
    teams.keys_down, clock.ahead = False, 90_100
    assert await post(hello) == 401


async def test_another_organisation_stays_out_unless_it_is_let_in(teams, plugin, post):
    hello = teams.message("Hello")
    hello["conversation"]["tenantId"] = hello["channelData"]["tenant"]["id"] = ANOTHER
    assert await post(hello) == 200 and not plugin.ctx.offered
    assert ANOTHER in plugin.ctx.notices[0]

    async with Harness(manifest, teams.config(other_tenants=True)) as wider:
        await wider.request("POST", "/messages", json=hello, headers=teams.sign())
        [message] = await wider.received()
        for _ in range(2):
            teams.fail(401, "AuthorizationError")
        with pytest.raises(Refused):  # Their tenant's refusal does not sign the channel out.
            await wider.send(message.address, "Hi")


async def test_a_host_that_a_message_names_is_never_called(teams, plugin, post, read):
    class Elsewhere(FakeServer):
        async def handle(self, request):
            called.append(request.path)

    called = []
    async with Elsewhere() as elsewhere:
        picture, file = teams.picture(b"1"), teams.file("a.txt", b"2")
        picture["contentUrl"] = picture["contentUrl"].replace(teams.url, elsewhere.url)
        file["content"]["downloadUrl"] = elsewhere.url
        message = await read(teams.message("Look", files=[picture, file]))
        assert len(message.attachments) == 2
        for attachment in message.attachments:
            with pytest.raises(Refused, match="not one of"):
                await anext(plugin.handle.download(attachment))

        moved = teams.message("Hello") | {"serviceUrl": elsewhere.url}
        assert await post(moved) == 401
        assert await post(moved, teams.token(serviceurl=elsewhere.url)) == 200
        with pytest.raises(Refused, match="not one of Teams' hosts"):
            await plugin.send(plugin.ctx.messages[-1].address, "Hi")
    assert not called


def test_teams_is_known_by_whole_host_names():
    api = Api(Settings(app_id=APP, tenant_id=TENANT, client_secret="s"), http=None)
    assert api.is_teams("https://smba.trafficmanager.net/amer/")
    others = ["https://mine.trafficmanager.net", "http://smba.trafficmanager.net"]
    others += [f"https://smba.trafficmanager.net{end}" for end in (".example", "@a.example", ":8")]
    assert not any(map(api.is_teams, others))


async def test_the_bots_token_is_shared_renewed_and_given_up(teams, plugin):
    address = (await plugin.handle.resolve(ANN.chat)).address
    teams.tokens.clear()
    for _ in range(2):
        await plugin.send(address, "Hi")
    assert len(teams.tokens) == 1
    teams.tokens.clear()
    await plugin.send(address, "Hi")
    assert teams.shown() == ["Hi"] * 3

    teams.tokens.clear()
    teams.secret_expired = True
    with pytest.raises(NeedsSetup, match="has expired"):
        await plugin.send(address, "Hi")
