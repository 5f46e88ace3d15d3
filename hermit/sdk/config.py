"""Field types for config models. The form, schema, validation and masking all derive from them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import core_schema
from yarl import URL

from hermit.sdk import mistakes, proxies
from hermit.sdk.errors import Refused

Model = TypeVar("Model", bound=BaseModel)

_PASTE_DEBRIS = " \t\r\n\"'`“”‘’\u00a0\u200b\ufeff"


def unpasted(value: Any) -> Any:
    """Drop the spaces, line ends and quotes that come along when a value is pasted."""
    return value.strip(_PASTE_DEBRIS) if isinstance(value, str) else value


def _bare_token(pasted: str) -> str:
    """Without a scheme that was copied along."""
    token = re.sub(r"(?i)^(?:bearer|bot|token)\s+", "", pasted)
    if not re.fullmatch(r"[!-~]+", token):
        raise ValueError("A token has no spaces, line breaks or special characters. Copy it again.")
    return token


def _web_address(value: str) -> str:
    url = URL(value)
    if url.scheme not in ("http", "https") or not url.host or " " in value:
        raise ValueError("must be a full address that starts with http:// or https://")
    return value


def _proxy_address(value: str) -> str:
    url = URL(value)
    if url.scheme not in proxies.SCHEMES or not url.host or " " in value:
        raise ValueError("must be a full address that starts with http://, https:// or socks5://")
    return value


def _without_login(value: str) -> str:
    if URL(value).user is not None:
        raise ValueError("must not contain a user name or password")
    return value


Token = Annotated[str, BeforeValidator(unpasted)]
"""A pasted value that is not secret, such as an app id."""

Secret = Annotated[Token, Field(min_length=1, json_schema_extra={"format": "password"})]
"""Masked in every answer and scrubbed from logs. pydantic's `SecretStr` is treated alike."""

Url = Annotated[
    Token,
    AfterValidator(_web_address),
    AfterValidator(_without_login),
    Field(json_schema_extra={"x-address": True}),
]
"""An address that Hermit will call. Only admins set one."""

BaseUrl = Annotated[Url, AfterValidator(lambda url: url.rstrip("/"))]
"""A `Url` that paths are appended to; it has no trailing slash."""

HeaderToken = Annotated[Secret, AfterValidator(_bare_token)]
"""A `Secret` for an `Authorization` header."""

ProxyUrl = Annotated[Secret, AfterValidator(_proxy_address)]


class Endpoint(str):
    """A server of any scheme, as `ircs://irc.example.org:6697`. It is guarded as a `Url` is.

    A subclass names the schemes that it takes, with their usual ports:

        class IrcServer(Endpoint):
            ports = {"ircs": 6697, "irc": 6667}

    With no `ports`, any scheme is taken, and the port must be written.
    """

    ports: ClassVar[Mapping[str, int]] = {}
    scheme: str
    host: str
    port: int
    path: str
    """Empty if there is none."""

    def __new__(cls, address: str) -> Self:
        starts = " or ".join(f"{scheme}://" for scheme in cls.ports) or "its scheme and ://"
        try:
            url = URL(address)
        except ValueError:
            raise ValueError("must have a valid host, and a port from 1 to 65535") from None
        taken = url.scheme in cls.ports if cls.ports else url.scheme
        if not (taken and url.raw_host) or re.search(r"\s", address):
            raise ValueError(f"must be a full address that starts with {starts}")
        if "@" in url.raw_authority:
            raise ValueError("must not contain a user name or password")
        if not (port := cls.ports.get(url.scheme) if url.explicit_port is None else url.port):
            raise ValueError("must have a port from 1 to 65535")
        self = super().__new__(cls, address)
        self.scheme, self.host, self.port = url.scheme, url.raw_host, port
        self.path = url.path.removesuffix("/")
        return self

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(
            lambda text: cls(unpasted(text)), core_schema.str_schema()
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, Any]:
        return {"type": "string", "x-address": True}


def advanced(default: Any, **options: Any) -> Any:
    """A `Field` that the form folds away under "Advanced"."""
    return Field(default, json_schema_extra={"x-advanced": True}, **options)


class Config(BaseModel):
    """Frozen, and refuses unknown keys, so that a misspelt one is reported."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """pydantic does not validate defaults, so an `Endpoint`'s would stay plain text."""
        super().__pydantic_init_subclass__(**options)
        for field in cls.model_fields.values():
            for kind in (field.annotation, *get_args(field.annotation)):
                if Endpoint in getattr(kind, "__mro__", ()) and isinstance(field.default, str):
                    field.validate_default = True


class ChannelConfig(Config):
    """For channels that call a platform. The context's HTTP client uses `proxy`."""

    proxy: ProxyUrl | None = advanced(
        None,
        title="Proxy",
        description="For all of this channel's traffic, as http://host:port or socks5://host:port.",
    )


def parse(model: type[Model], values: Mapping[str, Any]) -> Model:
    """For setup steps. The first mistake is raised as `Refused`, with its `field`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        path, message = mistakes.first(error.errors())
        raise Refused(message, field=path[0] if path else None) from None


def filled_in(input: Mapping[str, Any]) -> dict[str, str]:
    """A setup step's input as clean text, without the fields that were left empty."""
    return {key: text for key, value in input.items() if (text := unpasted(str(value or "")))}
