"""Forms as data. `parts/form.html` renders one, whatever it was derived from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from channel_plugins import blanks, configs
from channel_plugins.configs import MASK, ConfigField
from hermit.errors import Invalid, Problem
from hermit.sdk import SetupField
from hermit.vault import digest

_STRUCTURED = ("array", "object")


@dataclass
class Field:
    name: str
    label: str
    type: str = "text"
    """`select`, `checkbox`, `textarea`, or the type of an `<input>`."""
    value: Any = ""
    required: bool = False
    help: str = ""
    placeholder: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    """Labels by value: the choices of a `select`, or suggestions for text."""
    advanced: bool = False
    readonly: bool = False
    autocomplete: str = "off"
    error: str = ""
    stored: str = ""
    """Where `value` is masked: `digest_of` what it hides."""

    @property
    def is_disabled(self) -> bool:
        """Browsers ignore `readonly` on these, so a hidden input sends their value."""
        return self.readonly and self.type in ("checkbox", "select")

    @property
    def text(self) -> str:
        """What a browser sends if the field is left alone."""
        if self.type == "checkbox":
            return "on" if self.value else ""
        text = "" if self.value is None else str(self.value)
        if self.type == "select" and text not in self.options:
            text = next(iter(self.options), "")
        return self.as_sent(text)

    def as_sent(self, text: str) -> str:
        """Browsers rewrite line ends, and drop them from an `<input>`."""
        return re.sub(r"\r\n?|\n", "\n" if self.type == "textarea" else "", text)


@dataclass
class Form:
    fields: list[Field]
    prefix: str = ""
    """Starts each field's name, so that several forms can share one `<form>`."""
    error: str = ""
    chosen_by: str = ""
    """The name of a field in another form, whose value decides whether these fields apply."""
    shown: str = ""
    """An encrypted note of what the fields showed at first; see `edits`."""

    @property
    def basic(self) -> list[Field]:
        return [each for each in self.fields if not each.advanced]

    @property
    def advanced(self) -> list[Field]:
        return [each for each in self.fields if each.advanced]

    @property
    def unfolded(self) -> bool:
        return any(each.error for each in self.advanced)

    @property
    def is_marked(self) -> bool:
        return any(each.error for each in self.fields)

    def find(self, key: str | None) -> Field | None:
        name = self.prefix + (key or "").removeprefix(self.prefix).partition(".")[0]
        return next((each for each in self.fields if each.name == name), None)

    def mark(self, problem: Problem) -> None:
        """Show it at the field that it names, or else above the form."""
        if culprit := self.find(problem.field):
            culprit.error = problem.message[:1].upper() + problem.message[1:]
        else:
            self.error = problem.message if problem.field == "config" else str(problem)

    def keep(self, typed: Mapping[str, Any]) -> "Form":
        """Show what was submitted again."""
        for each in self.fields:
            each.value = (
                (each.name in typed) if each.type == "checkbox" else typed.get(each.name, "")
            )
        return self


def for_config(
    model: configs.Model, stored: Mapping[str, Any], *, admin: bool, prefix: str = ""
) -> Form:
    """Stored secrets are masked. Only an admin can edit an address."""
    return Form(
        [_field(model, spec, stored, prefix, admin) for spec in configs.fields(model)], prefix
    )


def read_config(model: configs.Model, typed: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """What to give `configs.revise` for a whole form. Raises `Invalid`."""
    sent = {prefix + spec.key: typed.get(prefix + spec.key, "") for spec in configs.fields(model)}
    return read_changes(model, sent, prefix)


def read_changes(
    model: configs.Model, edited: Mapping[str, Any], prefix: str = ""
) -> dict[str, Any]:
    """Like `read_config`, for only these fields."""
    return {
        spec.key: _read(model, spec, edited[prefix + spec.key])
        for spec in configs.fields(model)
        if prefix + spec.key in edited
    }


def digest_of(value: Any) -> str:
    return digest(orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode())[:16]


def for_setup(fields: Sequence[SetupField]) -> Form:
    return Form(
        [
            Field(
                spec.key,
                spec.label,
                "tel" if spec.type == "phone" else spec.type,
                spec.default,
                spec.required,
                spec.help,
                spec.placeholder,
                spec.options,
                spec.advanced,
                error=spec.error,
            )
            for spec in fields
        ]
    )


def by_default(value: object) -> str:
    """The placeholder of a field that cannot be empty."""
    return f"Default: {value}"


def same(values: Iterable[Any]) -> dict[str, str]:
    """Options that are their own labels."""
    return {str(value): str(value) for value in values}


def _field(
    model: configs.Model, spec: ConfigField, stored: Mapping[str, Any], prefix: str, admin: bool
) -> Field:
    options = same(spec.choices)
    default = None if spec.secret else blanks.default(model, spec.key)
    falls_back = default is not None and blanks.emptied(model, spec.key) is None
    value = configs.masked(model, stored).get(spec.key, spec.default if spec.secret else default)
    if spec.type == "boolean":
        kind = "checkbox"
    elif options:
        kind = "select"
        if not falls_back:
            options = {"": "Not set", **options}
    elif spec.multiline or spec.type in _STRUCTURED:
        kind = "textarea"
    else:
        kind = "number" if spec.type in ("integer", "number") else "text"
        kind = "password" if spec.secret else kind
    locked = spec.address and not admin
    usual = _as_text(default) if falls_back and kind not in ("checkbox", "select") else ""
    notes = [
        spec.help,
        "Written as JSON." if spec.type in _STRUCTURED else "",
        "Only an admin can change this." if locked else "",
    ]
    return Field(
        prefix + spec.key,
        spec.label,
        kind,
        value if kind == "checkbox" else _as_text(value),
        spec.required and kind != "checkbox",
        " ".join(filter(None, notes)),
        by_default(usual) if usual else spec.placeholder,
        options,
        spec.advanced,
        locked,
        stored=digest_of(stored[spec.key]) if stored.get(spec.key, value) != value else "",
    )


def _as_text(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode() if value else ""
    return "" if value is None else str(value)


def _read(model: configs.Model, spec: ConfigField, typed: str) -> Any:
    if spec.type == "boolean":
        return bool(typed)
    text = typed.replace("\r\n", "\n")
    if spec.secret:
        if set(text.strip()) == set(MASK):  # a slip of the finger leaves fewer dots
            return MASK
        text = text.strip(MASK[0])  # pasted beside the mask, not over it
    if not text.strip():
        return blanks.emptied(model, spec.key)
    if spec.type in _STRUCTURED:
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError as error:
            raise Invalid(f"This is not JSON: {error}.", field=spec.key) from None
    return next((choice for choice in spec.choices if str(choice) == text), text)
