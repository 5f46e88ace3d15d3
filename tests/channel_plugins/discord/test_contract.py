import pytest

from channel_plugins.discord import manifest
from hermit.sdk.testing.contract import ConnectionContract, WebhookContract
from tests.fakes.discord import ANN, dm


class OnDiscord:
    manifest = manifest
    session = dm(ANN)
    secret = "bot_token"

    @pytest.fixture
    def platform(self, discord):
        return discord

    def config(self):
        return self.fake.config()

    def sent(self):
        return self.fake.shown()


class TestGateway(OnDiscord, ConnectionContract):
    has_times = True

    def event(self, number, text):
        return self.fake.message(text)

    def ignored_event(self):
        return self.fake.message("", type=6)

    def unreadable_event(self):
        return self.fake.message("Hi", author=None)

    async def emit(self, event):
        self.fake.dispatch("MESSAGE_CREATE", event)


class TestInteractions(OnDiscord, WebhookContract):
    def event(self, number, text):
        command = self.fake.command("ask", text)
        self.fake.interactions[command["token"]]["acknowledged"] = True
        return command

    def ignored_event(self):
        return {"type": 1}

    def sign(self, body):
        return self.fake.signed(body)
