"""A JSON Schema as a form that a chat fills in, field by field."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from agents.questions.checking import MAX_OPTIONS
from agents.questions.showing import paragraphs
from agents.wording import say
from hermit.sdk import Option, Question
from hermit.text import literal

MAX_FIELDS = 30
SKIP = "\u2400"
"""An option's id that nobody types."""
_SCALARS = ("string", "number", "integer", "boolean")
_EXAMPLES = {"date": "2030-12-31", "date-time": "2030-12-31T17:30:00+01:00"}
_SHAPES = {"email": r"[^@\s]+@[^@\s]+", "uri": r"[A-Za-z][\w+.-]*:\S+"}


@dataclass(frozen=True, slots=True)
class Field:
    name: str | None
    """None if the form is one bare value."""
    schema: dict[str, Any]
    is_required: bool
    lead: str = ""

    def question(self, name: str, seconds: float | None) -> Question:
        schema, choices = self.schema, _choices(self.schema)
        title = self.name and f"**{literal(str(schema.get('title') or self.name))}**"
        hint = _EXAMPLES.get(str(schema.get("format")), "")
        if several := _choices(schema.get("items")):
            hint = say("choices", choices=literal(", ".join(label for _, label in several)))
        about = literal(str(schema.get("description") or ""))
        text = paragraphs(self.lead, title or "", about, hint) or say("input_needed")
        options = [Option(str(place), label) for place, (_, label) in enumerate(choices)]
        options += [] if self.is_required else [Option(SKIP, say("skip"))]
        return Question(name, "choice" if choices else "text", text, options, "sender", seconds)

    def fits(self, answer: str) -> bool:
        with suppress(ValueError, LookupError, TypeError):
            return answer == SKIP or self.read(answer) is not None
        return False

    def read(self, answer: str) -> Any:
        """None, or an error, if it does not fit."""
        schema, answer = self.schema, answer.strip()
        if choices := _choices(schema):
            return choices[int(answer)][0]
        if several := _choices(schema.get("items")):
            known = {label.casefold(): value for value, label in several}
            return [
                known[it.strip().casefold()] for it in re.split("[,，、\n]", answer) if it.strip()
            ]
        if _type(schema) == "string":
            return _string(schema, answer)
        return _number(schema, answer)


def fields(schema: dict[str, Any]) -> list[Field]:
    """Empty if it needs more than text, numbers and choices."""
    if not isinstance(properties := schema.get("properties"), dict):
        return [Field(None, schema, True)] if _is_simple(schema) else []
    required = named if isinstance(named := schema.get("required"), list) else []
    found = [
        Field(name, _resolved(each, schema), name in required) for name, each in properties.items()
    ]
    if any(each.is_required and not _is_simple(each.schema) for each in found):
        return []
    simple = [each for each in found if _is_simple(each.schema)]
    return simple if len(simple) <= MAX_FIELDS else []


def filled(form: list[Field], answers: list[Any]) -> Any:
    given = zip(form, answers, strict=True)
    values = {each.name: each.read(answer) for each, answer in given if answer != SKIP}
    return values.get(None, values)


def _resolved(given: Any, root: dict[str, Any]) -> dict[str, Any]:
    """Pydantic writes an optional field as a union with null, and an enum as a reference."""
    schema: dict[str, Any] = given if isinstance(given, dict) else {}
    match schema.get("anyOf"):
        case [dict(only), {"type": "null"}]:
            schema = only | {key: value for key, value in schema.items() if key != "anyOf"}
    named = str(schema.get("$ref")).removeprefix("#/$defs/")
    match root.get("$defs"):
        case dict(known) if isinstance(known.get(named), dict):
            return {**known[named], **schema}
    return schema


def _type(schema: dict[str, Any]) -> str:
    return str(schema.get("type")).lower()


def _is_simple(schema: dict[str, Any]) -> bool:
    return bool(_type(schema) in _SCALARS or _choices(schema) or _choices(schema.get("items")))


def _choices(schema: Any) -> list[tuple[Any, str]]:
    """Each value, with its label."""
    if not isinstance(schema, dict):
        return []
    if _type(schema) == "boolean":
        return [(True, say("yes")), (False, say("no"))]
    found = []
    if isinstance(values := schema.get("enum"), list):
        names = schema.get("enumNames")
        labels = names if isinstance(names, list) and len(names) == len(values) else values
        found = list(zip(values, labels, strict=True))
    elif isinstance(titled := schema.get("oneOf") or schema.get("anyOf"), list) and all(
        isinstance(each, dict) and "const" in each for each in titled
    ):
        found = [(each["const"], each.get("title") or each["const"]) for each in titled]
    choices = [(value, str(label)) for value, label in found if value is not None]
    return choices if len(choices) < MAX_OPTIONS else []


def _string(schema: dict[str, Any], text: str) -> str | None:
    format = str(schema.get("format"))
    if format == "date":
        return date.fromisoformat(text).isoformat()
    if format == "date-time":
        return datetime.fromisoformat(text).isoformat()
    is_shaped = format not in _SHAPES or re.fullmatch(_SHAPES[format], text)
    fits = schema.get("minLength", 0) <= len(text) <= schema.get("maxLength", math.inf)
    return text if is_shaped and fits else None


def _number(schema: dict[str, Any], text: str) -> float | None:
    """ "1,500" and "1.500" mean different numbers to different people, so they are asked again."""
    text = unicodedata.normalize("NFKC", text).removesuffix(".").replace("−", "-")
    if not re.fullmatch(r"[+-]?\d{1,18}([.,]\d{1,18})?", text) or re.fullmatch(
        r"[+-]?[1-9]\d{0,2}[.,]\d{3}", text
    ):
        return None
    number = int(text) if text.lstrip("+-").isdigit() else float(text.replace(",", "."))
    if _type(schema) == "integer" and number != (number := int(number)):
        return None
    fits = schema.get("minimum", -math.inf) <= number <= schema.get("maximum", math.inf)
    return number if fits else None
