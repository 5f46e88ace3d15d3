from contextlib import AsyncExitStack
from dataclasses import dataclass
from uuid import uuid4

import aiohttp
import pytest
from hermit_channel_matrix import manifest

from hermit.sdk.testing import Harness
from tests.fakes.matrix import FakeMatrix
from tests.plugins.matrix.people import PASSWORD, Person
from tests.plugins.matrix.synapse import Relay, run_synapse


@pytest.fixture(scope="session")
async def synapse(tmp_path_factory):
    async with run_synapse(tmp_path_factory.mktemp("synapse")) as url:
        yield url


@pytest.fixture
async def relay(synapse):
    async with Relay(synapse) as running:
        yield running


@dataclass
class Bot:
    id: str
    device: str
    config: dict


@pytest.fixture
async def bot(synapse, relay):
    """A new account, whose config leads through the relay."""
    auth = {"type": "m.login.dummy"}
    wanted = {"username": f"bot-{uuid4().hex[:8]}", "password": PASSWORD, "auth": auth}
    url = f"{synapse}/_matrix/client/v3/register"
    async with aiohttp.request("POST", url, json=wanted) as response:
        made = await response.json()
    config = {"base_url": relay.url, "access_token": made["access_token"]}
    return Bot(made["user_id"], made["device_id"], config)


@pytest.fixture
async def person(synapse):
    """Signs up someone by that name, or with `user`, signs in on another device."""
    async with AsyncExitStack() as stack:

        async def arrive(name=None, *, user=None):
            someone = Person(synapse)
            stack.push_async_callback(someone.client.close)
            await (someone.sign_in(user) if user else someone.sign_up(name))
            return someone

        yield arrive


@pytest.fixture
async def ann(person):
    return await person("Ann")


@pytest.fixture
async def channel(bot):
    """The channel alone, connected to Synapse."""
    async with Harness(manifest, bot.config) as running:
        await running.connect()
        yield running


@pytest.fixture
async def matrix():
    async with FakeMatrix() as fake:
        yield fake


@pytest.fixture
def installed(register):
    register(manifest)
