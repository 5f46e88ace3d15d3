from contextlib import nullcontext

from tests.conversation.platforms.base import Can, Platform

SESSION = "/api/agents/bot/sessions/irc:room"


class Slot(Platform):
    """Here the test is the adapter, and collects the answers."""

    key, title, Fake, ann = "slot", "External slot", nullcontext, "ann"
    can = frozenset({Can.GROUP})
    facts = {"username": "ann_lee", "language": "en", "email": "ann@example.org", "phone": "+1555"}

    async def connect(self, hermit):
        self._hermit, self._answers = hermit, []
        self.row = await hermit.ok("POST", "/api/agents/bot/channels", {"namespace": "irc"})

    async def post(self, post):
        sender = {"channelUserId": post.by, **self.facts, "language": self.language or "en"}
        body = {"text": post.text, "sender": sender, "mentioned": post.mention or not post.group}
        path = f"{SESSION}/messages?wait=true"
        answer = await self._hermit.ok("POST", path, body, token=self.row["token"])
        self._answers += filter(None, [answer["text"]])

    def shown(self):
        return self._answers
