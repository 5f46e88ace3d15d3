"""Config fields that several backends share."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from hermit.sdk import Secret, Token, unpasted


def _blank_is_none(value: Any) -> Any:
    return None if unpasted(value) == "" else value


def _bare_key(key: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise ValueError("It has a character that no key has. Copy it again.")
    return re.sub(r"(?i)^bearer +", "", key)


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]*", name := name.removesuffix(":")):
        raise ValueError("It must be a header's name, such as X-API-Key.")
    return name


def _media_types(text: str) -> str:
    patterns = re.findall(r"[^\s,]+", text.lower())
    for pattern in patterns:
        if not re.fullmatch(r"[\w.+*-]+/[\w.+*-]+", pattern):
            raise ValueError(f"{pattern!r} is not a media type, such as image/* or text/csv.")
    return ", ".join(patterns)


Blankable = BeforeValidator(_blank_is_none)
OptionalKey = Annotated[Annotated[Secret, AfterValidator(_bare_key)] | None, Blankable]
HeaderName = Annotated[Token, AfterValidator(_header_name)]
Instructions = Annotated[
    str,
    Field(
        title="Instructions",
        description="Who the agent is and how it should answer.",
        json_schema_extra={"x-multiline": True},
    ),
]
FileTypes = Annotated[
    Token,
    AfterValidator(_media_types),
    Field(
        title="Files it takes",
        description="Media types, such as image/*, application/pdf. Other documents go as text. "
        "Leave empty for no files at all.",
        json_schema_extra={"x-advanced": True},
    ),
]
GivesContext = Annotated[
    bool,
    Field(
        title="Tell the model the date and who is asking",
        description="One line after the instructions, with the platform and the sender's name.",
        json_schema_extra={"x-advanced": True},
    ),
]
KeepsHistory = Annotated[
    bool,
    Field(
        title="The server keeps its own history",
        description="Send only what is new, with an id for the conversation.",
        json_schema_extra={"x-advanced": True},
    ),
]


def accepts_file_types(config: Any, media_type: str) -> bool:
    """For a config with `file_types`."""
    return any(fnmatchcase(media_type.lower(), p) for p in config.file_types.split(", ") if p)


def model_accepts(config: Any, media_type: str) -> bool:
    """A text file goes as text, which every model takes."""
    return not media_type.lower().startswith("text/") and accepts_file_types(config, media_type)


def takes_any_files(config: Any) -> bool:
    return bool(config.file_types)
