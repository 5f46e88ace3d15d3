"""A visitor of the web chat without a browser, as the docs describe its calls."""

import asyncio
import json
import secrets
import time
from base64 import b64encode
from contextlib import asynccontextmanager

import aiohttp
import jwt

SECRET = "the site's secret, which is long enough"


def identity(subject="ann", secret=SECRET, algorithm="HS256", **claims):
    key = secret and jwt.Key.load(secret, algorithm)
    return jwt.encode({"sub": subject, "exp": time.time() + 3600, **claims}, key, algorithm)


class Visitor:
    def __init__(self, server, channel, token=None, **headers):
        self.base, self.token, self.headers = f"{server.url}/hooks/{channel['id']}", token, headers

    async def enter(self):
        self.token = (await self.ok("visitors"))["token"]
        return self

    def request(self, method, path, body=None):
        proof = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        url = f"{self.base}/{path}"
        return aiohttp.request(method, url, json=body, headers=proof | self.headers)

    async def call(self, path, **body):
        """The status, and the body as JSON, text or bytes."""
        async with self.request("POST", path, body) as response:
            assert response.headers["Access-Control-Allow-Origin"] == "*"
            assert "Set-Cookie" not in response.headers
            read = {"application/json": response.json, "text/plain": response.text}
            return response.status, await read.get(response.content_type, response.read)()

    async def ok(self, path, **body):
        status, answer = await self.call(path, **body)
        assert status < 300, answer
        return answer

    def say(self, text, *files, id=None):
        """Each file is a name, a media type and bytes."""
        files = [{"name": it[0], "type": it[1], "data": b64encode(it[2]).decode()} for it in files]
        return self.call("messages", id=id or secrets.token_hex(8), text=text, files=files)

    async def exchanges(self):
        return (await self.ok("transcript"))["exchanges"]

    @asynccontextmanager
    async def listening(self):
        """Gives a list that fills with events, and ends with None once the stream has."""

        async def read():
            async for line in response.content:
                events.extend([json.loads(line[6:])] if line.strip() else [])
            events.append(None)

        async with self.request("GET", "events") as response:
            assert response.status == 200 and await response.content.readline() == b"data: {}\n"
            events, reader = [], asyncio.create_task(read())
            try:
                yield events
            finally:
                reader.cancel()
