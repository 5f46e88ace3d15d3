"""The shapes of what operators send."""

from base64 import b64decode
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic.alias_generators import to_camel

from channel_plugins import configs
from hermit.errors import Invalid, TooLarge
from hermit.gateway.inbound.access import MAX_TEXT
from hermit.text import one_line, storable

Shape = TypeVar("Shape", bound=BaseModel)

MAX_FILES, MAX_FILE_BYTES = 10, 25 << 20
AGENT_ID = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"


def _not_blank(text: str) -> str:
    if not (clean := storable(text)).strip():
        raise ValueError("It must not be blank.")
    return clean


def _decoded(data: Any) -> Any:
    try:
        return b64decode("".join(data.split()), validate=True) if isinstance(data, str) else data
    except ValueError:
        raise ValueError("It must be base64.") from None


def _explained(advice: str) -> WrapValidator:
    """For a pattern, which tells a person nothing."""

    def check(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(advice) from None

    return WrapValidator(check)


Name = Annotated[str, Field(max_length=200), AfterValidator(one_line)]
Key = Annotated[
    str,
    StringConstraints(strip_whitespace=True, pattern=r"^[\w-]{1,64}$"),
    _explained("Use 1 to 64 letters, digits, - and _, with no spaces."),
]
AgentId = Annotated[
    str,
    StringConstraints(strip_whitespace=True, pattern=AGENT_ID),
    _explained("Use up to 64 letters, digits, - and _, starting with a letter or digit."),
]
MessageText = Annotated[str, Field(max_length=MAX_TEXT), AfterValidator(_not_blank)]
Count = Annotated[int, Field(ge=0, le=1_000_000)]


class Input(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="forbid")


def read(shape: type[Shape], values: Mapping[str, Any], whole: str = "config") -> Shape:
    """Raises `Invalid`, naming the field."""
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        raise configs.invalid(error, whole) from None


class AgentChange(Input):
    """What is left out stays as it is."""

    name: Name | None = None
    backend: Key | None = None
    config: dict[str, Any] | None = None
    access: Literal["private", "public"] | None = None
    sender_rate_limit: Count | None = None
    sender_daily_limit: Count | None = None
    """Messages from one sender in a day, in UTC. Null or 0 is unlimited."""
    daily_token_limit: Annotated[int, Field(ge=0, le=10**12)] | None = None
    """In a day, in UTC. 0 is unlimited. With null, only channels open to anyone have a limit."""
    max_concurrent_turns: Count | None = None
    """Null or 0 is unlimited."""
    timeout_seconds: Annotated[int, Field(ge=1, le=6 * 3600)] | None = None
    outage_wait_seconds: Annotated[int, Field(ge=0, le=6 * 3600)] | None = None
    """How long a message waits for an agent that is down. With 0, it fails at once."""
    join_messages: bool | None = None
    """Whether a person's messages that wait are answered together."""
    history_turns: Annotated[int, Field(ge=0, le=500)] | None = None
    fresh_after_minutes: Count | None = None
    """A chat that was quiet for this long starts afresh. 0 is never."""
    human_command: bool | None = None
    """Whether senders may ask for a person with `/human`."""
    handoff_wait_minutes: Count | None = None
    """How long a conversation waits for a person before the agent answers again. 0 is for ever."""
    language: Name | None = None
    """Of Hermit's own words, where the sender's language is not known."""
    notices: dict[str, Any] | None = None
    """By key: a text, texts by language, or null for Hermit's own. Null resets them all."""
    transcription: dict[str, Any] | None = None
    """Null switches it off."""
    speech: dict[str, Any] | None = None
    """Answers a voice note in voice too. Null switches it off."""


class NewAgent(AgentChange):
    agent_id: AgentId
    backend: Key


class ChannelChange(Input):
    label: Name | None = None
    config: dict[str, Any] | None = None
    enabled: bool | None = None


class NewChannel(ChannelChange):
    channel_type: Key | None = None
    namespace: Annotated[str, StringConstraints(strip_whitespace=True)] | None = None


class SenderChange(Input):
    status: Literal["pending", "allowed", "blocked"]


class FileIn(Input):
    name: Annotated[Name, AfterValidator(_not_blank)]
    media_type: Annotated[
        str,
        Field(pattern=r"^[A-Za-z0-9.+_-]{1,100}/[A-Za-z0-9.+_-]{1,100}$"),
        _explained("Write a media type, such as image/png."),
    ] = "application/octet-stream"
    data: Annotated[bytes, BeforeValidator(_decoded), Field(min_length=1, description="In base64.")]


class Written(Input):
    """Text, files or both."""

    text: Annotated[str, Field(max_length=MAX_TEXT), AfterValidator(storable)] = ""
    files: Annotated[list[FileIn], Field(max_length=MAX_FILES)] = []

    def check(self) -> None:
        if not (self.text.strip() or self.files):
            raise Invalid("It must not be blank.", field="text")
        if sum(len(file.data) for file in self.files) > MAX_FILE_BYTES:
            raise TooLarge(f"The files are over {MAX_FILE_BYTES >> 20} MiB.", field="files")


class NewMessage(Written):
    to: Annotated[str, Field(min_length=1, max_length=500, coerce_numbers_to_str=True)]
    prompt: MessageText | None = None
    """In place of `text`: the agent is asked this, and its answer goes to the chat."""
    send_at: AwareDatetime | None = None

    def check(self) -> None:
        if self.prompt is None:
            super().check()
        elif self.text.strip() or self.files:
            raise Invalid("Give either a prompt, or text and files.", field="prompt")
