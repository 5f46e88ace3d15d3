"""A remote run that waits for a person, as it is kept between turns."""

import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

from agents.backends import forms
from agents.questions.showing import paragraphs
from agents.wording import say
from hermit.sdk import Answer, Question

_APPROVING = ("approved", "approve", "confirmed", "confirm", "accepted", "accept", "proceed")


@dataclass(frozen=True, slots=True)
class Need:
    """One thing that the run waits for, and how its protocol writes the answer."""

    id: str
    kind: Literal["approval", "text", "form"]
    shown: str
    yes: Any = None
    """The value that approves. Otherwise the value to send, with None where the answer goes."""
    no: Any = None
    """The value that denies, if there is one."""
    schema: dict[str, Any] | None = None
    """Of a form. One that a chat cannot fill in is always denied."""

    @property
    def fields(self) -> list[forms.Field]:
        return forms.fields(self.schema or {}) if self.kind == "form" else []


@dataclass(slots=True)
class Pause:
    """It is `memory["pause"]`."""

    questions: list[Need]
    expires_at: float | None = None
    resume: dict[str, Any] = field(default_factory=dict)
    """What else the protocol needs to resume it."""
    name: str = field(default_factory=lambda: secrets.token_hex(6))
    """Leads its questions' ids, so that it takes no other's answers. Empty if none was asked."""
    given: dict[str, Any] = field(default_factory=dict)
    """The answers so far, by question."""
    sent: bool = False

    @classmethod
    def load(cls, memory: Mapping[str, Any]) -> "Pause | None":
        if not (stored := memory.get("pause")):
            return None
        known = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        known["questions"] = [Need(**each) for each in stored["questions"]]
        known["name"], known["given"] = stored.get("name", ""), {**stored.get("given", {})}
        return cls(**known)

    def store(self, memory: dict[str, Any]) -> None:
        memory["pause"] = asdict(self)

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and time.time() > self.expires_at

    @property
    def wants_approval(self) -> bool:
        return any(each.kind == "approval" for each in self.questions)

    @property
    def unfillable(self) -> list[Need]:
        return [each for each in self.questions if each.kind == "form" and not each.fields]

    def open_questions(self) -> list[Question]:
        """Approvals come last, once all else is known."""
        seconds = None if self.expires_at is None else max(self.expires_at - time.time(), 1)
        found = [
            part.question(name, seconds) if part else _question(name, need, seconds)
            for name, need, part in self._asked()
            if name not in self.given
        ]
        return sorted(found, key=lambda question: question.kind == "approval")

    def take(self, answers: Sequence[Answer]) -> bool:
        """Whether they are its own. One that does not fit its field leaves that question open."""
        values = {answer.id: answer.value for answer in answers}
        ours = [each for each in self._asked() if each[0] in values]
        for name, _, part in ours:
            if part is None or values[name] is None or part.fits(str(values[name])):
                self.given[name] = values[name]
        return bool(ours)

    def answer_with(self, text: str) -> None:
        self.given = {name: text for name, _, _ in self._asked()}

    def answer(self, need: Need) -> Any:
        """True for an approval, the text, or the form's value. None if it was denied."""
        given = [self.given.get(name) for name, each, _ in self._asked() if each is need]
        if not given or any(value is None or value is False for value in given):
            return None
        return forms.filled(need.fields, given) if need.kind == "form" else given[0]

    def values(self) -> dict[str, Any]:
        """What to send for each."""
        return {need.id: _written(need, self.answer(need)) for need in self.questions}

    def _asked(self) -> Iterator[tuple[str, Need, forms.Field | None]]:
        for number, need in enumerate(self.questions):
            if need.kind != "form":
                yield f"{self.name}-{number}", need, None
            for place, part in enumerate(need.fields):
                asked = part if place else replace(part, lead=need.shown)
                yield f"{self.name}-{number}-{place}", need, asked


def _question(name: str, need: Need, seconds: float | None) -> Question:
    if need.kind == "text":
        return Question(name, "text", need.shown, expires_seconds=seconds)
    return Question(name, "approval", need.shown or say("input_needed"), expires_seconds=seconds)


def _written(need: Need, answer: Any) -> Any:
    if answer is None:
        return need.no
    return need.yes if need.kind == "approval" else _filled(need.yes, answer)


def _filled(template: Any, answer: Any) -> Any:
    if isinstance(template, dict):
        return {key: _filled(value, answer) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(value, answer) for value in template]
    return answer if template is None else template


def is_paused(memory: Mapping[str, Any]) -> bool:
    return "pause" in memory


def yes_and_no(schema: dict[str, Any]) -> tuple[Any, Any] | None:
    """The two values of a JSON Schema that asks for a decision, and needs nothing else."""
    if _is_boolean(schema):
        return True, False
    properties, required = schema.get("properties"), schema.get("required")
    for name in _APPROVING if isinstance(properties, dict) else ():
        others = isinstance(required, list) and any(each != name for each in required)
        if _is_boolean(schema["properties"].get(name)) and not (others and forms.fields(schema)):
            return {name: True}, {name: False}
    return None


def _is_boolean(schema: Any) -> bool:
    return isinstance(schema, dict) and str(schema.get("type")).lower() == "boolean"


def unfillable_in_words(pause: Pause) -> str:
    needs = pause.unfillable
    return paragraphs(*(need.shown for need in needs), say("form_needed")) if needs else ""
