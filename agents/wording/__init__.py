"""Hermit's own words in a chat: the operator's if there are any, in the reader's language."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import NamedTuple

from agents.wording import languages
from agents.wording.catalogue import NOTICES, PLACEHOLDER

ALL = "all"
"""In place of a language, for a replacement that holds in every one."""

Replacements = Mapping[str, str | Mapping[str, str]]
"""By key: one text for all languages, or texts by language."""


class Wording(NamedTuple):
    """For one agent and one reader. Nothing is looked up or loaded until something is said."""

    agent_language: str = languages.ENGLISH
    replacements: Replacements | None = None
    tag: str = ""
    """The reader's language, as the platform gave it."""

    @property
    def language(self) -> str:
        """The reader's, as far as it is known. Hermit may have no words in it."""
        return languages.code_of(self.tag) or self.agent_language

    def say(self, key: str, /, **values: str) -> str:
        """Only a name in braces is replaced, and never within a value."""
        return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), self._text(key))

    def translate(self, english: str) -> str:
        """For plugins, which know no keys. What is no notice stays as it is."""
        key = next((key for key, notice in NOTICES.items() if notice.english == english), None)
        return self._text(key) if key else english

    def _text(self, key: str) -> str:
        own, theirs = by_language(self.replacements, key), self.language
        shipped = theirs if theirs in languages.SHIPPED else self.agent_language
        return (
            own.get(theirs) or own.get(shipped) or own.get(ALL) or languages.default(key, shipped)
        )


def by_language(replacements: Replacements | None, key: str) -> Mapping[str, str]:
    stored = (replacements or {}).get(key, {})
    return {ALL: stored} if isinstance(stored, str) else stored


active = ContextVar("wording", default=Wording())  # noqa: B039
"""That of the turn which this task works on, for backends."""


def say(key: str, /, **values: str) -> str:
    return active.get().say(key, **values)
