"""Asks a model again with less, until the prompt is one that it takes."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Protocol

from agents.backends import conversation, situation
from agents.wording import say
from hermit.sdk import (
    AgentEvents,
    AgentRequest,
    Completed,
    Failed,
    HistoryEntry,
    ReceivedFile,
    Retrying,
)

LEFT_OUT = "[What came before this is left out: it is too long.]"
SHARE = 2 / 3
"""Of a refused prompt's size, to try next. The rest leaves room for the answer."""
REMEMBERED_SECONDS = 24 * 3600
"""Then the size is found anew, since a server can be given a larger window."""
_ENTRY_BYTES = 16
"""About what a model's template adds to each message."""
_OVERFLOW = re.compile(
    r"""
      context.length.exceeded | exceeds?\ the\ context | tokens\ exceed\ the\ configured  # OpenAI
    | maximum\ (context|model|prompt)\ length  # OpenAI, OpenRouter, vLLM, Mistral, xAI
    | (prompt|input)\ (is\ )?too\ long | exceed\ context\ limit  # Anthropic, Bedrock, Ollama
    | input\ token\ count.*exceeds  # Gemini
    | exceeds\ the\ available\ context | context\ size\ has\ been\ exceeded  # llama.cpp
    | than\ the\ (model's\ )?context\ length | context\ length\ (of|is)\ only  # LM Studio, vLLM
    | reduce\ the\ length\ of\ the\ messages | request\ too\ large | answered\ 413  # Groq, proxies
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ABOUT_FILES = re.compile(r"image|audio|multimodal|vision", re.IGNORECASE)
_NO_SYSTEM_ROLE = re.compile(
    r"system role not supported|does not support 'system'|instruction is not enabled"
    r"|roles must alternate",
    re.IGNORECASE,
)
_ACTS = frozenset(("text", "file", "tool_started"))

Ask = Callable[[str, AgentRequest], AgentEvents]
"""One call to the model, given the system message."""


class Settings(Protocol):
    @property
    def model(self) -> str: ...
    @property
    def instructions(self) -> str: ...
    @property
    def gives_context(self) -> bool: ...


async def answer(settings: Settings, request: AgentRequest, ask: Ask) -> AgentEvents:
    """A call that has said or done anything is not repeated."""
    prompt = _Prompt(settings, request)
    while True:
        acted, end = False, None
        async with aclosing(ask(prompt.system(), prompt.request())) as events:
            async for event in events:
                if event.type == "completed" or event.type == "failed":
                    end = event
                    break
                acted = acted or event.type in _ACTS
                yield event
        if end is None:
            return
        if acted or not (change := prompt.give_way(end)):
            break
        yield Retrying(change)
    if isinstance(end, Failed) and not acted and _is_overflow(end):
        await request.checkpoint(say("too_long_for_model"))
        end = Failed(f"The instructions and this message alone are too long. {end.details}")
    yield end


class _Prompt:
    """Sizes are in bytes of UTF-8, which follow tokens more closely than characters do."""

    def __init__(self, settings: Settings, request: AgentRequest) -> None:
        self._settings = settings
        self._whole = request
        self._line = situation.line(request) if settings.gives_context else ""
        self._files = request.files
        self._room = self._remembered()
        self._sent = request
        self._was_empty = False

    def system(self) -> str:
        return "\n\n".join(filter(None, (self._settings.instructions, self._line)))

    def request(self) -> AgentRequest:
        whole = self._whole
        if self._room is None and self._files is whole.files:
            self._sent = whole
            return whole
        history, text = whole.history, whole.text
        if self._room is not None:
            history = _latest(history, self._room - _size(text))
            text = _shortened(whole, self._room)
        for file in whole.files:
            if file not in self._files:
                text += f"\n[You could not be given {file.name}, so you have not seen it.]"
        self._sent = replace(whole, text=text, history=history, files=self._files)
        return self._sent

    def give_way(self, end: Completed | Failed) -> str | None:
        """Changes the prompt after a call with no answer. Says how, unless nothing can help."""
        if isinstance(end, Completed) or end == conversation.NO_ROOM:
            if self._was_empty:
                return None
            self._was_empty = True
            if isinstance(end, Failed):
                self._shrink()
            return "The model gave no answer, and is asked again."
        if end.unavailable:
            return None
        if _is_overflow(end):
            if self._shrink():
                self._remember()
                return f"The oldest of the conversation is left out. {end.details}"
        elif self._line and not self._settings.instructions and _NO_SYSTEM_ROLE.search(end.details):
            self._line = ""
            return f"The line of context is left out. {end.details}"
        elif end.retryable and not _ABOUT_FILES.search(end.details):
            return None
        if not self._files:
            return None
        # Servers refuse files in too many wordings to list, so any refusal is tried without them.
        self._files, self._room = _fewer(self._files), self._remembered()
        return f"Files are left out. {end.details}"

    def _shrink(self) -> bool:
        """False if there is nothing but the message itself to leave out."""
        sent = self._sent
        before, own = _divided(self._whole)
        if not sent.history and (not before or self._room == 0):
            return False
        size = sum(map(_size, (sent.text, *(entry.text for entry in sent.history))))
        room = int(min(size, self._room or size) * SHARE)
        self._room = room if room > _size(own) else 0
        return True

    def _remember(self) -> None:
        """Not if files or one long message took the room, which says little about later turns."""
        if self._room and not self._files:
            self._whole.memory["fits"] = [self._settings.model, self._room, time.time()]

    def _remembered(self) -> int | None:
        model, room, since = self._whole.memory.get("fits", ("", None, 0))
        holds = model == self._settings.model and time.time() < since + REMEMBERED_SECONDS
        return room if holds else None


def _is_overflow(failure: Failed) -> bool:
    return not failure.unavailable and bool(_OVERFLOW.search(failure.details))


def _size(text: str) -> int:
    return len(text.encode()) + _ENTRY_BYTES


def _latest(history: Sequence[HistoryEntry], room: int) -> Sequence[HistoryEntry]:
    """As many whole turns as fit."""
    start = len(history)
    for position in reversed(range(len(history))):
        room -= _size(history[position].text)
        if room < 0:
            break
        if history[position].role == "user" or position == 0:
            start = position
    return history[start:]


def _divided(request: AgentRequest) -> tuple[str, str]:
    """What leads the sender's own lines, such as quotes and others' remarks, and those lines."""
    lines = request.text.splitlines(keepends=True)
    own = len(request.said.strip().splitlines()) or 1
    return "".join(lines[:-own]), "".join(lines[-own:])


def _shortened(request: AgentRequest, room: int) -> str:
    before, own = _divided(request)
    if not before or _size(request.text) <= room:
        return request.text
    room = max(room - _size(own), 0)
    kept = before.encode()[-room:].decode(errors="ignore") if room else ""
    # Indented, so that what is left of a line cannot pass for another speaker's.
    return f"{LEFT_OUT}\n  {kept}{own}" if kept else f"{LEFT_OUT}\n{own}"


def _fewer(files: Sequence[ReceivedFile]) -> Sequence[ReceivedFile]:
    """More models take pictures than any other kind."""
    pictures = [file for file in files if file.media_type.startswith("image/")]
    return pictures if len(pictures) < len(files) else ()
