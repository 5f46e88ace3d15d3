"""Keeps the commands in a platform's menu. Whatever goes wrong here, the channel goes on."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

import orjson

from agents.wording import ALL, Wording, by_language, languages
from agents.wording.catalogue import COMMANDS, NOTICES
from hermit import __version__
from hermit.gateway.backoff import backoff
from hermit.logs import describe
from hermit.sdk import ChannelContext, Command, RetryLater, StorageError, wait_for
from hermit.vault import digest

FIRST_DUE = 1.0
"""After connecting, so that waiting messages go first."""
CALL_SECONDS = 60.0
LONGEST_RETRY_WAIT = 3600.0
DAY = 24 * 3600
AT_ONCE = 4
"""Channels in one process. After an upgrade, all of them have a menu to write."""
DESCRIPTIONS_KEPT = 200
"""For each command."""
STATE_KEY = "hermit:menu"
_LABELS = [key for key in NOTICES if key.startswith("command_")]

SetCommands = Callable[[Sequence[Command]], Awaitable[None]]


class Menu:
    def __init__(
        self, revision: int, wording: Callable[[], Wording], room: asyncio.Semaphore
    ) -> None:
        self.connected = asyncio.Event()
        self.reworded = asyncio.Event()
        self._revision, self._wording, self._room = revision, wording, room

    async def keep(self, set_commands: SetCommands, ctx: ChannelContext) -> None:
        await self.connected.wait()
        await asyncio.sleep(FIRST_DUE)
        failures = 0
        while True:
            self.reworded.clear()
            wait = float(DAY)
            try:
                await self._bring_up_to_date(set_commands, ctx)
                failures = 0
            except Exception as error:
                ctx.notice(f"The commands could not be put in the menu: {describe(error)}")
                if isinstance(error, RetryLater | StorageError | TimeoutError):
                    failures += 1
                    asked = error.retry_after if isinstance(error, RetryLater) else None
                    wait = backoff(failures, LONGEST_RETRY_WAIT, asked)
            await wait_for(self.reworded, wait)

    async def _bring_up_to_date(self, set_commands: SetCommands, ctx: ChannelContext) -> None:
        """Once a day even if nothing changed here, since the owner may have edited the menu."""
        wording, record = self._wording(), await ctx.state.get(STATE_KEY, {})
        labels = [(NOTICES[k].english, by_language(wording.replacements, k)) for k in _LABELS]
        inputs = [__version__, self._revision, time.time() // DAY, wording.agent_language, labels]
        version = digest(orjson.dumps(inputs, option=orjson.OPT_SORT_KEYS).decode())
        if record.get("version") == version:
            return
        async with self._room, asyncio.timeout(CALL_SECONDS):
            before = record.get("written", {})
            commands = [_command(name, wording, before.get(name, [])) for name in COMMANDS]
            # Stored first: after a call that half worked, the entries must still count as ours.
            written = {each.name: _latest(each, before.get(each.name, [])) for each in commands}
            await ctx.state.set(STATE_KEY, {"written": written})
            await set_commands(commands)
        await ctx.state.set(STATE_KEY, {"written": written, "version": version})


def _command(name: str, wording: Wording, earlier: list[str]) -> Command:
    key = COMMANDS[name]
    own = {code for label in _LABELS for code in by_language(wording.replacements, label)}
    codes = [*languages.SHIPPED, *sorted(own - {ALL})]
    translations = {code: wording._replace(tag=code).say(key) for code in codes}
    return Command(name, wording.say(key), translations, frozenset(earlier))


def _latest(command: Command, earlier: list[str]) -> list[str]:
    return list(dict.fromkeys([*command.translations.values(), *earlier]))[:DESCRIPTIONS_KEPT]
