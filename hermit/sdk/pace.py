"""How fast a platform lets a bot call it, and its refusal of a faster one."""

from dataclasses import dataclass
from typing import Literal

from hermit.sdk.errors import RetryLater

Scope = Literal["chat", "bot"]


@dataclass(frozen=True, slots=True)
class Rate:
    """So many calls in so many seconds, and `burst` more after a quiet spell."""

    calls: float
    seconds: float = 1
    burst: int = 0

    def __post_init__(self) -> None:
        if not (self.calls > 0 and self.seconds > 0 and self.burst >= 0):
            raise ValueError("A rate needs calls and seconds above 0, and a burst of 0 or more.")

    @property
    def per_second(self) -> float:
        return self.calls / self.seconds


@dataclass(frozen=True, slots=True, kw_only=True)
class Pace:
    """Previews and pairing codes always keep to it; replies, once the platform pushes back."""

    bot: Rate | None = None
    chat: Rate | None = None
    """In one direct chat."""
    group: Rate | None = None
    """In one group, with all its threads."""
    counts_typing: bool = True
    """Whether typing indicators count towards `bot`."""


class RateLimited(RetryLater):
    """The bot is too fast. Give the `scope` if the platform says whose limit was reached."""

    def __init__(
        self, message: str, *, retry_after: float | None = None, scope: Scope | None = None
    ) -> None:
        super().__init__(message, retry_after=retry_after)
        self.scope = scope
