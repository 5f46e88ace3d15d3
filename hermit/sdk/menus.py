"""The commands that a platform offers when someone types a slash."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    """Without the slash."""
    description: str
    """In the agent's language: one line of up to 100 characters."""
    translations: Mapping[str, str] = field(default_factory=dict)
    """The same by language, such as `de`, with no region."""
    earlier: frozenset[str] = frozenset()
    """How Hermit has described it before, on this bot."""

    def wrote(self, description: str) -> bool:
        """Whether an entry of this name is Hermit's. If not, the bot's owner made it: keep it."""
        return description in (self.description, *self.translations.values(), *self.earlier)
