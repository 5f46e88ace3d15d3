"""pydantic's errors in plain words, for every form, route and file."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_WORDING = {
    "missing": "This is required.",
    "extra_forbidden": "There is no such setting.",
    "greater_than": "It must be more than {gt}.",
    "greater_than_equal": "It must be {ge} or more.",
    "less_than": "It must be less than {lt}.",
    "less_than_equal": "It must be {le} or less.",
    "multiple_of": "It must be a multiple of {multiple_of}.",
    "finite_number": "It must be a number.",
    "string_too_short": "It must have at least {min_length} characters.",
    "string_too_long": "It may have at most {max_length} characters.",
    "string_pattern_mismatch": "It is not in the form that this setting takes.",
    "string_unicode": "It has a character that is not valid Unicode.",
    "too_short": "It must have at least {min_length} entries.",
    "too_long": "It has too many entries. The limit is {max_length}.",
    "literal_error": "It must be {expected}.",
    "enum": "It must be {expected}.",
    "url_scheme": "Its scheme must be {expected_schemes}.",
    "timezone_aware": "It must have a time zone, as in 2030-01-31T09:30:00Z.",
}
_KINDS = {
    "int": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "bool": "true or false",
    "string": "text",
    "list": "a list",
    "tuple": "a list",
    "set": "a list",
    "dict": "an object with keys and values",
    "model": "an object with keys and values",
    "url": "a full address, such as https://example.com",
    "date": "a date, such as 2030-01-31",
    "datetime": "a date and time, such as 2030-01-31T09:30:00Z",
}
"""By the first word of errors such as `int_type`, `int_parsing` and `int_from_float`."""


class Mistake(NamedTuple):
    path: tuple[str, ...]
    message: str


def first(errors: Sequence[Mapping[str, Any]]) -> Mistake:
    # A misspelt key also shows as a missing one; the misspelling is the cause.
    error = next((each for each in errors if each["type"] == "extra_forbidden"), errors[0])
    return Mistake(tuple(map(str, error["loc"])), _message(error))


def _message(error: Mapping[str, Any]) -> str:
    name, limits = error["type"], error.get("ctx", {})
    if limits.get("min_length") == 1:
        return "It must not be empty."
    if name in _WORDING:
        return _WORDING[name].format_map({key: _readable(each) for key, each in limits.items()})
    kind, _, fault = name.partition("_")
    if kind in _KINDS and any(word in fault for word in ("type", "parsing", "from")):
        return f"It must be {_KINDS[kind]}."
    return str(error["msg"]).removeprefix("Value error, ").removeprefix("Assertion failed, ")


def _readable(limit: Any) -> Any:
    return f"{limit:,}".removesuffix(".0") if isinstance(limit, int | float) else limit
