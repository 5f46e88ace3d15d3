"""Tells a model's reasoning from its answer, where both come as text."""

import re
from contextlib import aclosing

from hermit.sdk import AgentEvents, Text, Thinking

MAX_DOUBTFUL = 100_000
_OPENING = ("<think>", "<thinking>", "<thought>")
_CLOSING = tuple(tag.replace("<", "</") for tag in _OPENING)
_TAGS = {False: re.compile("|".join(_OPENING)), True: re.compile("|".join(_CLOSING))}


async def separated(events: AgentEvents) -> AgentEvents:
    """For an agent that passes on its model's text as it comes, tags and all."""
    tags = ThinkTags()
    async with aclosing(events):
        async for event in events:
            if event.type == "text":
                for piece in tags.feed(event.delta):
                    yield piece
                continue
            if event.type == "completed" and (rest := tags.rest(whole=True)):
                yield Text(rest)
            yield event


class ThinkTags:
    """Takes text in pieces cut anywhere. A tag inside Markdown code is ordinary text."""

    def __init__(self, *, inside: bool = False) -> None:
        self._inside = inside
        self._held = ""
        self._backticks = 0
        self._last = ""
        """The answer's last character so far."""
        self._doubtful = "" if inside else None
        """What is text after all, if no closing tag comes."""

    def feed(self, text: str) -> list[Text | Thinking]:
        events: list[Text | Thinking] = []
        text, start = self._held + text, 0
        while tag := _TAGS[self._inside].search(text, start):
            self._emit(text[start : tag.start()], events)
            start = tag.end()
            if self._inside:
                self._inside, self._doubtful = False, None
            elif self._backticks % 2:
                self._emit(tag[0], events)
            else:
                self._inside = True
                self._doubtful = None if self._last in "\n" else tag[0]
        cut = text.rfind("<", start)
        tags = _CLOSING if self._inside else _OPENING
        if cut < 0 or not any(whole.startswith(text[cut:]) for whole in tags):
            cut = len(text)
        self._emit(text[start:cut], events)
        self._held = text[cut:]
        return events

    def rest(self, *, whole: bool) -> str:
        """The text still owed. `whole` says that the model ended by its own choice."""
        if not self._inside:
            return self._held
        return self._doubtful + self._held if whole and self._doubtful else ""

    def _emit(self, text: str, events: list[Text | Thinking]) -> None:
        if self._inside:
            if text:
                events.append(Thinking(text))
                if self._doubtful is not None:
                    fits = len(self._doubtful) + len(text) <= MAX_DOUBTFUL
                    self._doubtful = self._doubtful + text if fits else None
        elif text := (text if self._last else text.lstrip()):
            events.append(Text(text))
            self._backticks += text.count("`")
            self._last = text[-1]
