import asyncio
import socket

import pytest
from aiohttp import ClientResponseError, web

from hermit.sdk import Http, HttpResponse, Refused, RetryLater, is_hosted_at, retry_after
from hermit.sdk import http as module
from hermit.sdk.testing import FakeServer, until

LONG = [1] * 20_000 + [4 << 20]
LINES = [b"%d\n" % number for number in range(100)]


class Server(FakeServer):
    async def handle(self, request):
        match request.path.split("/")[1]:
            case "status":
                return web.Response(status=int(request.query["is"]), text=request.query.get("why"))
            case "moved":
                return web.Response(status=302, headers={"Location": "/"})
            case "silent":
                await asyncio.Future()
            case "long":
                response = web.StreamResponse()
                response.enable_compression(web.ContentCoding(request.query["coding"]))
                await response.prepare(request)
                for size in LONG:
                    await response.write(bytes(size))
                return response
            case "lines":
                head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                chunks = [b"%x\r\n%s\r\n" % (len(line), line) for line in (*LINES, b"")]
                request.transport.write(b"".join([head, *chunks]))
                request.transport.close()
            case "cut":
                request.transport.abort()
        return web.json_response({"type": request.content_type, "body": await request.text()})


@pytest.fixture
async def url():
    async with Server() as server:
        yield server.url


@pytest.fixture
async def http():
    async with module.open_session() as session:
        yield Http(session)


async def test_json_is_sent(http, url):
    response = await http.request("POST", url, json={})
    assert response.json() == {"type": "application/json", "body": "{}"}


@pytest.mark.parametrize("coding", ["identity", "gzip"])
async def test_a_reader_that_falls_behind_gets_everything(http, url, coding):
    async with http.stream("GET", f"{url}/long?coding={coding}") as response:
        await until(lambda: response.connection.protocol._has_paused)
        assert len(await response.read()) == sum(LONG)


async def test_a_streams_refusal_can_be_read_after_it_is_raised(http, url):
    async with http.stream("GET", f"{url}/status?is=403&why=Private") as response:
        with pytest.raises(ClientResponseError):
            response.raise_for_status()
        assert await response.text() == "Private"


async def test_the_chunks_of_one_packet_are_read_as_one(http, url):
    async with http.stream("GET", f"{url}/lines") as response:
        assert [*response.content._buffer] == [b"".join(LINES)]


async def test_joined_chunks_can_still_be_read_in_any_way(http, url):
    async with http.stream("GET", f"{url}/lines") as response:
        body = response.content
        assert await body.readchunk() == (b"0\n", True)
        assert await body.readline() == b"1\n"
        assert await body.read(1) == b"2"
        assert await body.readany() == b"".join([b"\n", *LINES[3:]])
        assert body.at_eof()


async def test_only_downloads_follow_redirects(http, url):
    assert (await http.request("GET", f"{url}/moved")).status == 302
    assert b"body" in b"".join([chunk async for chunk in http.download(f"{url}/moved")])


@pytest.mark.parametrize(("status", "error"), [(404, Refused), (503, RetryLater)])
async def test_a_failed_download_is_classed(http, url, status, error):
    with pytest.raises(error):
        await anext(http.download(f"{url}/status?is={status}"))


async def test_a_call_that_never_left_has_a_known_outcome(http):
    with socket.socket() as unused, pytest.raises(RetryLater, match="nothing is listen") as caught:
        unused.bind(("127.0.0.1", 0))
        await http.request("POST", f"http://127.0.0.1:{unused.getsockname()[1]}/hunter2")
    assert not caught.value.outcome_unknown and "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("path", "timeout"), [("silent", 0.05), ("cut", 20)])
async def test_a_call_with_no_answer_has_an_unknown_outcome(http, url, path, timeout):
    with pytest.raises(RetryLater) as caught:
        await http.request("POST", f"{url}/{path}/hunter2", timeout=timeout)
    assert caught.value.outcome_unknown and "hunter2" not in str(caught.value)


async def test_a_refused_socket_gives_its_status(http, url):
    with pytest.raises(RetryLater, match="403"):
        async with http.websocket(f"{url}/status?is=403"):
            pass


async def test_a_response_over_the_cap_is_refused(http, url, monkeypatch):
    monkeypatch.setattr(module, "MAX_RESPONSE_BYTES", 10)
    with pytest.raises(Refused, match="over"):
        await http.request("GET", url)


async def test_the_proxy_carries_the_call(http, url, proxy):
    assert (await Http(http.session, proxy.url).request("GET", f"{url}/through")).status == 200
    assert b"/through" in proxy.seen


@pytest.mark.parametrize(
    ("value", "seconds"), [("3", 3), ("0.5", 0.5), ("", None), ("-1", None), ("nan", None)]
)
def test_retry_after(value, seconds):
    assert retry_after({"Retry-After": value}) == seconds


def test_retry_after_as_a_date(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1_445_412_400)
    assert retry_after({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}) == 80
    assert retry_after({"Retry-After": "Tue, 20 Oct 2015 07:28:00 GMT"}) == 0


@pytest.mark.parametrize(("status", "unknown"), [(429, False), (503, False), (504, True)])
def test_temporary_statuses(status, unknown):
    HttpResponse(400, {}, b"").raise_if_temporary()
    with pytest.raises(RetryLater) as caught:
        HttpResponse(status, {"Retry-After": "7"}, b"").raise_if_temporary()
    assert (caught.value.retry_after, caught.value.outcome_unknown) == (7, unknown)


def test_an_error_page_in_place_of_json_is_temporary():
    with pytest.raises(RetryLater, match="other than JSON"):
        HttpResponse(200, {}, b"<html>").json()


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("https://files.acme.example/a", True),
        ("http://own.example:8080/other", True),
        ("http://files.acme.example/a", False),
        ("https://notacme.example/a", False),
        ("https://files.acme.example@else.example/a", False),
        ("http://own.example:8081/api", False),
        ("/a", False),
    ],
)
def test_addresses_that_may_be_sent_a_credential(url, trusted):
    assert is_hosted_at(url, ["acme.example"], "http://own.example:8080/api") == trusted
