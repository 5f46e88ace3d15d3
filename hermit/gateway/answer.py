"""An answer as it grows: the agent's call fills it in, and the preview shows it."""

from dataclasses import dataclass, field
from typing import Any

from hermit.sdk import Completed, Failed, File
from hermit.text import storable


@dataclass(slots=True)
class Answer:
    deltas: list[str] = field(default_factory=list)
    length: int = 0
    tool: str = ""
    """The tool that is running now."""
    files: list[File] = field(default_factory=list)
    end: Completed | Failed | None = None
    memory: dict[str, Any] | None = None
    """None if the agent was not asked."""
    notice: str = ""
    """What to tell the sender when the agent was not asked, or in place of the apology."""

    def text(self) -> str:
        self.deltas[:] = ["".join(self.deltas)]
        return storable(self.deltas[0])
