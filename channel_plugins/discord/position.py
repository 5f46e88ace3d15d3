"""How far the channel has read. It may lag behind what is stored, since repeats are harmless."""

import time
from dataclasses import dataclass, field
from typing import Any

from hermit.sdk import State

KEY = "position"
REMEMBERED_CHATS = 1000
LONGEST_GAP_DAYS = 1
LONGEST_GAP = LONGEST_GAP_DAYS * 86400
_DISCORD_EPOCH_MS = 1_420_070_400_000


def snowflake(at: float) -> int:
    """The lowest id that Discord gives out at this time."""
    return int(at * 1000 - _DISCORD_EPOCH_MS) << 22


@dataclass(kw_only=True)
class Position:
    born: float = field(default_factory=time.time)
    """When the channel first connected. Nothing older is ever read."""
    alive: float = 0
    """When Discord last answered."""
    gap_ended: float = 0
    session: dict[str, Any] | None = None
    """Its `id`, its `url`, the `api_base` that gave it, and the `seq` of the last stored event."""
    chats: dict[str, tuple[int, str | None]] = field(default_factory=dict)
    """By channel: the newest stored message, and the server. The latest to speak comes last."""
    behind: dict[str, tuple[int, str | None]] = field(default_factory=dict)
    """By channel: the message after which history is still to be read, and the server."""

    @classmethod
    async def load(cls, state: State) -> "Position":
        return cls(**await state.get(KEY, {}))

    async def save(self, state: State) -> None:
        await state.set(KEY, self)

    @property
    def horizon(self) -> int:
        return snowflake(max(self.born, time.time() - LONGEST_GAP))

    def advance(self, channel: str, server: str | None, message: int) -> None:
        newest, _ = self.chats.pop(channel, (0, None))
        self.chats[channel] = (max(newest, message), server)
        if len(self.chats) > REMEMBERED_CHATS:
            del self.chats[next(iter(self.chats))]
