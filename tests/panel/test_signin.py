import re
import sys
from asyncio import create_subprocess_exec, subprocess
from contextlib import AsyncExitStack
from datetime import timedelta

import aiohttp
import pytest
from axes.models import AccessAttempt
from django.utils.timezone import now

from hermit.accounts import operators
from hermit.accounts.models import Operator
from tests.support.browser import PASSWORD, operator, read_whole


class Visitor:
    def __init__(self, http):
        self.http = http

    async def submit(self, path, headers=None, **fields):
        form = await (await self.http.get(path, headers=headers)).text()
        fields["csrfmiddlewaretoken"] = re.search(r'csrfmiddlewaretoken" value="(\w+)', form)[1]
        return await self.http.post(path, data=fields, headers=headers, allow_redirects=False)

    async def sign_in(self, password=PASSWORD, name="admin", address=None, query=""):
        """Where it is sent, or else what it is told."""
        headers = {"X-Forwarded-For": address} if address else None
        answer = await self.submit(f"/sign-in{query}", headers, username=name, password=password)
        return answer.headers.get("Location") or await answer.text()

    async def is_in(self):
        return (await self.http.get("/agents", allow_redirects=False)).status == 200


@pytest.fixture
async def visitor(hermit):
    async with AsyncExitStack() as sessions:

        async def new():
            jar = aiohttp.CookieJar(unsafe=True)
            http = aiohttp.ClientSession(hermit.url, cookie_jar=jar, middlewares=[read_whole])
            return Visitor(await sessions.enter_async_context(http))

        yield new


async def test_the_welcome_link_must_be_whole_and_fresh_and_works_once(visitor, monkeypatch):
    guest, path = await visitor(), operators.welcome_path()
    assert (await guest.http.get(path[:-1])).status == 403
    with monkeypatch.context() as patch:
        patch.setattr(operators, "WELCOME_SECONDS", -1)
        assert "expired" in await (await guest.http.get(path)).text()
    for password, why in (("short", "Use 10 to"), ("1234567890", "easy to guess")):
        assert why in await (await guest.submit(path, username="a", password=password)).text()
    await guest.submit(path, username=" Owner ", password=PASSWORD)
    assert await guest.is_in()
    assert list(Operator.objects.values_list("username", "is_admin")) == [("owner", True)]
    assert (await guest.http.get(path)).status == 403
    assert operators.welcome_path() is None


async def test_signing_in_returns_only_to_our_own_pages(visitor):
    operator()
    guest = await visitor()
    turned_away = await guest.http.get("/people?q=a", allow_redirects=False)
    query = turned_away.headers["Location"].removeprefix("/sign-in")
    assert await guest.sign_in(name="Admin ", query=query) == "/people?q=a"
    for elsewhere in ("//example.com", "https://example.com", "/%5Cexample.com"):
        assert await guest.sign_in(query=f"?next={elsewhere}") == "/"


async def test_a_stranger_locks_out_only_themselves(visitor):
    operator()
    usual, stranger, elsewhere = await visitor(), await visitor(), await visitor()
    assert await usual.sign_in() == "/"
    for _ in range(5):
        assert "is wrong" in await stranger.sign_in("a guess")
    assert "Too many" in await stranger.sign_in()
    assert await usual.sign_in() == "/"
    assert await elsewhere.sign_in(address="192.0.2.7") == "/"
    assert "Too many" in await stranger.sign_in()
    assert "guess" not in str(list(AccessAttempt.objects.values()))

    AccessAttempt.objects.update(attempt_time=now() - timedelta(minutes=16))
    assert await stranger.sign_in() == "/"


@pytest.mark.parametrize("name", ["nobody", "", "a\0b", "x" * 5000])
async def test_an_unknown_name_is_told_the_same_as_a_wrong_password(visitor, name):
    operator()
    assert "is wrong" in await (await visitor()).sign_in(name=name)


async def test_a_new_password_ends_sessions(visitor):
    admin, guest = operator(), await visitor()
    await guest.sign_in()
    assert await guest.is_in()
    operators.set_password(admin, "another long phrase")
    admin.save()
    assert not await guest.is_in()


async def test_forms_need_their_token_and_our_origin_and_the_api_takes_no_cookie(visitor):
    operator()
    guest = await visitor()
    await guest.sign_in()
    assert (await guest.http.post("/sign-out")).status == 403
    elsewhere = {"Origin": "https://example.com"}
    assert (await guest.submit("/agents/_new", elsewhere, name="a", backend="echo")).status == 403
    assert (await guest.http.get("/sign-out")).status == 405
    assert (await guest.http.get("/api/agents")).status == 401
    for path in ("/", "/sign-in", "/nowhere"):
        policy = (await guest.http.get(path)).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy


async def test_signing_out(page):
    await page.goto("/")
    await page.get_by_role("button", name="Sign out").click()
    await page.wait_for_url("/sign-in")
    await page.goto("/agents")
    assert "/sign-in" in page.url


async def test_behind_an_https_proxy_cookies_are_secure_and_forms_work(process):
    process.env["HERMIT_PUBLIC_URL"] = "https://Hermit.example:443"
    await process.start()
    path = re.search(r"/welcome/\S+", process.output)[0]
    async with aiohttp.ClientSession(process.url) as http:
        token = (await http.get(path)).cookies["hermit_csrf"].value
        headers = {"Origin": "https://hermit.example", "Cookie": f"hermit_csrf={token}"}
        fields = {"username": "owner", "password": PASSWORD, "csrfmiddlewaretoken": token}
        answer = await http.post(path, data=fields, headers=headers, allow_redirects=False)
    assert answer.status == 302 and "hermit_session" in answer.cookies
    assert all(cookie["secure"] and cookie["httponly"] for cookie in answer.cookies.values())


async def test_serving_imports_nothing_of_the_panel_until_it_is_asked_for(process):
    code = "import sys, hermit.asgi, hermit.server, hermit.records.indexer; print(*sys.modules)"
    child = await create_subprocess_exec(
        sys.executable, "-c", code, env=process.env, stdout=subprocess.PIPE
    )
    modules = (await child.communicate())[0].decode().split()
    assert "hermit.server" in modules
    lazy = ("hermit.panel", "hermit.web", "axes.handlers", "servestatic", "django_htmx", "ninja")
    assert [name for name in modules if name.startswith(lazy)] == []
