"""The strict fakes, behind one face, and a model whose answers can be told apart."""

import asyncio
import re
from collections import defaultdict

from tests.fakes.discord import FakeDiscord, dm, person
from tests.fakes.model import FakeModel
from tests.fakes.telegram import FakeTelegram

PIECES = {"short": 1, "slow": 2, "long": 3}
SLOW_SECONDS = 1.5


def marks(message, kind):
    return [f"{message}p{place}" for place in range(PIECES[kind])]


class Model(FakeModel):
    """A slow answer gets a preview, and a long one is sent in several parts."""

    def __init__(self):
        super().__init__()
        self.asked = defaultdict(list)
        """By chat: the messages in each request."""

    async def _stream(self, request, body, steps):
        self.requests.clear()
        self.headers.clear()
        found = re.findall(r"(c(\d+)m\d+) (\w+)", steps[-1])
        self.asked[int(found[0][1])].append(tuple(message for message, *_ in found))
        steps = [step for message, _, kind in found for step in _answer(message, kind)]
        return await super()._stream(request, body, steps)


def _answer(message, kind):
    steps = [f"{mark} " for mark in marks(message, kind)]
    if kind == "slow":
        steps.insert(1, gate := asyncio.Event())
        asyncio.get_running_loop().call_later(SLOW_SECONDS, gate.set)
    elif kind == "long":
        steps = [f"{step}{'and so on ' * 170}\n\n" for step in steps]
    return steps


class Telegram:
    key, idempotent = "telegram", False

    def __init__(self, number, mode):
        self.fake, self._mode = FakeTelegram(number, f"chaos{number}_bot"), mode

    def config(self):
        return self.fake.config(mode=self._mode)

    def say(self, chat, text):
        self.fake.say(text, user=1000 + chat)

    def shown(self, chat):
        return self.fake.shown(1000 + chat)

    def misbehave(self, how, where):
        receive = "getUpdates" if self._mode == "polling" else "sendMessage"
        method = {"send": "sendMessage", "edit": "editMessageText", "receive": receive}[where]
        if how == "cut":
            self.fake.cut(method)
        else:
            self.fake.fail(method, how, **({"retry_after": 1} if how == 429 else {}))


class Discord:
    key, idempotent = "discord", True

    def __init__(self, number):
        self.fake = FakeDiscord(str(number))

    def config(self):
        return self.fake.config()

    def say(self, chat, text):
        user = self._user(chat)
        self.fake.channels.setdefault(dm(user), {"id": dm(user), "type": 1})
        self.fake.say(text, user=user)

    def shown(self, chat):
        return self.fake.shown(dm(self._user(chat)))

    def misbehave(self, how, where):
        name = "edit_message" if where == "edit" else "create_message"
        if where == "receive":
            self.fake.drop()
        elif how == "cut":
            self.fake.cut(name)
        else:
            self.fake.fail(name, how, **({"retry_after": 1} if how == 429 else {}))

    def _user(self, chat):
        return person(1000 + chat, f"User{chat}")
