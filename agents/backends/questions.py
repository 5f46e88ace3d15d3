"""What an agent asks when it pauses, as it is kept between turns and shown in a chat."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from agents.backends import consent
from agents.wording import say
from hermit.sdk import AgentRequest
from hermit.text import literal, visible

_APPROVING = ("approved", "approve", "confirmed", "confirm", "accepted", "accept", "proceed")


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    kind: Literal["approval", "text", "form"]
    """A form cannot be filled in from a chat, so it is always declined."""
    shown: str
    yes: Any = None
    """The value that approves. For text, the value to send, with None where the text goes."""
    no: Any = None
    """The value that denies, if there is one."""

    def value(self, answer: bool | str) -> Any:
        if isinstance(answer, str):
            return _filled(self.yes, answer)
        return self.yes if answer and self.kind == "approval" else self.no


@dataclass(slots=True)
class Pause:
    """A run that waits for answers. It is `memory["pause"]`."""

    questions: list[Question]
    turn_id: str = ""
    """The turn whose reply showed the current questions."""
    expires_at: float | None = None
    resume: dict[str, Any] = field(default_factory=dict)
    """What else the protocol needs to resume it."""
    answers: dict[str, bool | str] = field(default_factory=dict)
    sent: bool = False
    """The answers may have reached the agent, so the run is never resumed again."""
    offered: list[str] = field(default_factory=list)
    """The words that the person was told to type."""

    @classmethod
    def load(cls, memory: dict[str, Any]) -> "Pause | None":
        if not (stored := memory.get("pause")):
            return None
        questions = [Question(**each) for each in stored["questions"]]
        return cls(**stored | {"questions": questions, "answers": {**stored["answers"]}})

    def store(self, memory: dict[str, Any]) -> None:
        memory["pause"] = asdict(self)

    @property
    def current(self) -> list[Question]:
        """Text questions come one by one, and then all the rest together."""
        left = [each for each in self.questions if each.id not in self.answers]
        return [each for each in left if each.kind == "text"][:1] or left

    @property
    def wants_approval(self) -> bool:
        return any(each.kind == "approval" for each in self.current)

    def values(self) -> dict[str, Any]:
        return {each.id: each.value(self.answers[each.id]) for each in self.questions}

    def prompt(self, request: AgentRequest) -> str:
        """It notes the words that it offers, so store the pause afterwards."""
        lines = [each.shown for each in self.current]
        if any(each.kind == "form" for each in self.current):
            lines.append(say("form_needed"))
        if self.wants_approval:
            name = request.sender.name if request.group and request.sender else ""
            key = "approval_prompt_in_group" if name else "approval_prompt"
            self.offered = consent.offered_by(say(key))
            lines.append(say(key, name=literal(name)))
        return paragraphs(*lines)


def yes_and_no(schema: dict[str, Any]) -> tuple[Any, Any] | None:
    """The two values of a JSON Schema that asks for a decision."""
    if _is_boolean(schema):
        return True, False
    fields = schema.get("properties")
    for name in _APPROVING if isinstance(fields, dict) else ():
        if _is_boolean(schema["properties"].get(name)):
            return {name: True}, {name: False}
    return None


def _is_boolean(schema: Any) -> bool:
    return isinstance(schema, dict) and str(schema.get("type")).lower() == "boolean"


def _filled(template: Any, text: str) -> Any:
    if isinstance(template, dict):
        return {key: _filled(value, text) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(value, text) for value in template]
    return text if template is None else template


def show_call(name: object, arguments: Any) -> str:
    tool = say("tool", tool=literal(str(name)))
    return f"{tool}\n\n{show_data(arguments)}" if arguments else tool


def show_data(value: Any) -> str:
    return f"```json\n{visible(json.dumps(value, indent=2, ensure_ascii=False))}\n```"


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
