"""What answers a turn."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

from hermit.sdk.events import AgentEvents
from hermit.sdk.http import Http
from hermit.sdk.people import Group, Sender


@dataclass(frozen=True, slots=True, kw_only=True)
class ReceivedFile:
    name: str
    media_type: str
    size: int
    read: Callable[[], Awaitable[bytes]]
    """Gives it whole. It may wait for memory, which the turn's time limit does not count."""
    chunks: Callable[[], AsyncGenerator[bytes, None]] | None = None
    """Gives it bit by bit, and never waits for memory. Hermit always sets it."""
    earlier: bool = False
    """It came with another message than the one to be answered."""


@dataclass(slots=True, unsafe_hash=True)
class HistoryEntry:
    role: Literal["user", "assistant"]
    text: str
    files: Sequence[ReceivedFile] = field(default=(), compare=False, repr=False)
    """Those of a user's entry that are still in view."""


@dataclass(frozen=True, slots=True)
class Answer:
    id: str
    """The `Question`'s."""
    value: bool | str | None
    """True or false for an approval. Else the option's id, the text, or None for no answer."""
    by: Sender | None = None
    by_operator: bool = False


async def _keep_nothing(notice: str) -> None:
    pass


def _note_nothing(text: str) -> None:
    pass


async def _never(turn_id: str) -> bool:
    return False


@dataclass(slots=True, kw_only=True)
class AgentRequest:
    session: str
    """Unique to this conversation across all channels. It changes on `/new`."""
    text: str
    """The message. In a group it follows what others said since the last answer, with names."""
    turn_id: str = ""
    """The same when an interrupted turn runs again."""
    history: Sequence[HistoryEntry] = ()
    """Bounded, oldest first, with alternating roles."""
    unseen: Sequence[HistoryEntry] = ()
    """The end of `history` that the agent took no part in, for one that keeps its own history."""
    files: Sequence[ReceivedFile] = ()
    """Of all that `text` holds: the message, what it quotes, and what came since the last reply."""
    sender: Sender | None = None
    sent_at: float | None = None
    """In Unix seconds: by the platform's clock, or else when Hermit received it."""
    group: Group | None = None
    agent_id: str = ""
    channel_id: str = ""
    channel_type: str = ""
    reply_to: str = ""
    """The `to` that sends a later message into this conversation."""
    memory: dict[str, Any] = field(default_factory=dict)
    """JSON values, such as a remote context id. Changes are kept with the answer, until `/new`.

    Like history, it keeps nothing of a turn that fails or is stopped, so a retry starts alike.
    """
    said: str = ""
    """The sender's own words: `text` without names, quotes or what others said.

    Messages that were joined into this turn follow each other, each on new lines.
    """
    answers: Sequence[Answer] = ()
    """To all the questions of an earlier turn. If `text` is empty, no reply is shown."""
    came_with_files: bool = False
    """Those words did, even if `files` has none because they were read as text, or left out."""
    checkpoint: Callable[[str], Awaitable[None]] = _keep_nothing
    """Stores `memory` now, however the turn ends. Await it before what must not happen twice.

    If the turn then fails, the sender is told the given text, if any, in place of the apology.
    """
    note: Callable[[str], None] = _note_nothing
    """Adds a line for the operator to the turn's trace."""
    replies_to: Callable[[str], Awaitable[bool]] = _never
    """Whether this message can answer the reply to an earlier `turn_id`.

    It has the same sender and came after that reply was sent, with no command, operator's
    message, stopped turn or other failed message since. If it has waited for the agent, its
    sender has written nothing else meanwhile. It is not edited, or joined with other words.
    """


@dataclass(frozen=True, slots=True, kw_only=True)
class Discovery:
    """What a server says about itself, to fill in the agent's form."""

    name: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Suggested values by config key."""


@dataclass(frozen=True, kw_only=True)
class AgentBackend:
    key: str
    display_name: str
    run: Callable[[Any, AgentRequest, Http], AgentEvents]
    """Gets the parsed config. It is cancelled on `/stop` and when the turn's time is up."""
    config_model: type[BaseModel] | None = None
    description: str = ""
    accepts: Callable[[Any, str], bool] | None = None
    """Whether, under this config, it takes files of a media type. With none, it takes no files."""
    reads_documents: Callable[[Any], bool] | None = None
    """Whether a document that it does not accept is given to it as text. With none, it is."""
    keeps_history: Callable[[Any, Mapping[str, Any]], bool] | None = None
    """Given the config and the memory: whether it still has its files, and needs none again."""
    is_paused: Callable[[Mapping[str, Any]], bool] | None = None
    """Given the memory: whether it can take no message before its questions are answered."""
    discover: Callable[[Mapping[str, Any], Http], Awaitable[Discovery]] | None = None
    """Gets the form's values so far, which may be incomplete."""
