import pytest
from hermit_channel_wechat import manifest

from hermit.sdk.testing.contract import ConnectionContract
from tests.fakes.wechat import PERSON


class TestWeChat(ConnectionContract):
    manifest = manifest
    session = PERSON
    has_times = True
    secret = "bot_token"

    @pytest.fixture
    def platform(self, wechat):
        return wechat

    def config(self):
        return self.fake.config

    def event(self, number, text):
        return self.fake.message(text, message_id=number)

    def ignored_event(self):
        return self.fake.message("The bot's own words", message_type=2)

    def unreadable_event(self):
        return {"message_type": 1, "item_list": []}

    async def emit(self, event):
        self.fake.emit(event)

    def sent(self):
        return self.fake.texts
