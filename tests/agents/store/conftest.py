import itertools

import pytest
from django.db import connections

from agents.models import Agent, Channel, Conversation, Turn
from agents.store import claims
from agents.store.commits import Store


class Rows:
    """Rows of one agent, and a store to run statements on them."""

    def __init__(self):
        self.store = Store()
        self.agent = Agent.objects.create(id="bot")
        self.channel = self.add_channel()
        self.chat = self.add_chat("ann")
        self._ids = itertools.count()

    def add_channel(self, **columns):
        return Channel.objects.create(agent=self.agent, **columns)

    def add_chat(self, session):
        return Conversation.objects.create(agent=self.agent, channel=self.channel, session=session)

    def add_turn(self, status="queued", chat=None, **columns):
        """From Ann. It is waiting if it is queued, and has otherwise ended."""
        waits = status == "queued"
        defaults = {"sender_id": "ann", "pending": waits, "finished_at": None if waits else 1}
        return Turn.objects.create(
            agent=self.agent,
            channel=self.channel,
            conversation=chat or self.chat,
            message_id=next(self._ids),
            status=status,
            **defaults | columns,
        )

    def run(self, function, *arguments):
        return self.store.submit("", function, *arguments)

    def claim(self, holder="node:1"):
        return self.run(claims.claim, self.chat.id, holder, None)


@pytest.fixture
async def rows(transactional_db):
    made = Rows()
    yield made
    await made.store.close()
    connections.close_all()
