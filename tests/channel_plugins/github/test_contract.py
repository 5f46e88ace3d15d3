import pytest

from channel_plugins.github import manifest
from hermit.sdk.testing.contract import WebhookContract


class TestToken(WebhookContract):
    manifest = manifest
    session = "acme/widgets#7"
    has_times = True
    secret = "webhook_secret"

    @pytest.fixture
    def platform(self, github):
        return github

    def config(self):
        return self.fake.config()

    def event(self, number, text):
        return self.fake.write(f"@hermit {text}")[1]

    def ignored_event(self):
        return {**self.event(1, "gone"), "action": "deleted"}

    def headers(self, body):
        return {
            "x-github-event": "issue_comment",
            "x-github-hook-id": "5",
            "x-github-hook-installation-target-type": self.fake.hook_kind,
        }

    def sign(self, body):
        return self.fake.sign(body)

    def sent(self):
        return self.fake.shown()


class TestApp(TestToken):
    def config(self):
        return self.fake.config(app=True)
