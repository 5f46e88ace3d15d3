"""Hermit's own wording, which the scrubber leaves whole when a password is also a word of it.

Errors mix our sentences with other people's text in one string. Ours are the string literals of
our source, so they were written before anyone chose a password, and cannot give one away.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

_ROOT = Path(__file__).parent.parent
_PACKAGES = ("hermit", "agents", "channel_plugins")
_PLACEHOLDER = re.compile(r"%[\d.]*[sdrf]|\{\w*\}")
_WORDS = re.compile(r"[A-Za-z' .-]{1,40}")


def around(word: str) -> frozenset[str]:
    """The literals that have this text in them, and more words or letters than that."""
    return _search(word) if _WORDS.fullmatch(word) else frozenset()


@lru_cache(maxsize=256)
def _search(word: str) -> frozenset[str]:
    files = (path for package in _PACKAGES for path in (_ROOT / package).rglob("*.py"))
    return frozenset(
        phrase
        for path in files
        if word.encode() in path.read_bytes()
        for literal in _literals(SourceFileLoader(path.stem, str(path)).get_code(path.stem))
        for phrase in _PLACEHOLDER.split(literal)
        if word in phrase and any(map(str.isalpha, phrase.replace(word, "")))
    )


def _literals(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, CodeType):
        yield from _literals(constant.co_consts)
    elif isinstance(constant, tuple | frozenset):
        for item in constant:
            yield from _literals(item)
