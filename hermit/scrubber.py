"""Finds the secrets that are in use in a text. The cost grows with the text, not their number."""

import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from os.path import commonprefix
from typing import Self
from urllib.parse import quote, quote_plus, unquote

import orjson

from hermit import phrases

HIDDEN = "[secret]"
_SHORTEST_SECRET = 2
_SHORTEST_HEAD = 16
_ANCHOR = 6
_NEVER_ESCAPED = re.compile(r"[\w.~-]*", re.ASCII)
_LOGIN = re.compile(r"\w+://[^:/]*:([^/]*)@")
_ESCAPE = re.compile(r"(?:%[0-9A-Fa-f]{2}|\\x[0-9a-f]{2}|\\[nrt])\Z")

Span = tuple[int, int]


class Scrubber:
    def __init__(self) -> None:
        self._holders: dict[str, dict[str, int]] = {}
        """How many hold each form of a secret, by the form's anchor."""
        self._anchor_sizes: Counter[int] = Counter()
        self._lock = threading.RLock()

    def count(self, forms: Iterable[str], change: int) -> None:
        with self._lock:
            for form in forms:
                anchor = _head(form)[-_ANCHOR:]
                self._anchor_sizes[len(anchor)] += change
                holders = self._holders.setdefault(anchor, {})
                holders[form] = holders.get(form, 0) + change
                if not holders[form]:
                    del holders[form]
                if not holders:
                    del self._holders[anchor]

    def scrub(self, text: str, limit: int | None = None) -> str:
        """With a `limit`, only that much of the text. A secret that is cut there is found too."""
        kept = text[:limit]
        spans = [span for form in self._candidates(text, len(kept)) for span in _find(form, text)]
        parts, done = [], 0
        for start, end in sorted(spans):
            if done <= start < len(kept):
                parts += [kept[done:start], HIDDEN]
            if start < len(kept):
                done = max(done, end)
        return "".join([*parts, kept[done:]])

    def _candidates(self, text: str, length: int) -> list[str]:
        # The anchor of a long key that starts within `length` may lie well after it.
        starts = range(min(len(text), length + 4096))
        with self._lock:
            sizes = [size for size, count in self._anchor_sizes.items() if count]
            anchors = {
                piece
                for size in sizes
                for at in starts
                if (piece := text[at : at + size]) in self._holders
            }
            return [form for anchor in anchors for form in self._holders[anchor]]


class Protection:
    """Keeps secrets scrubbed until it is released, or its `with` block ends."""

    def __init__(self, scrubber: Scrubber, secrets: Iterable[str]) -> None:
        self._scrubber = scrubber
        self._forms = tuple({form for secret in secrets for form in _forms(secret)})
        scrubber.count(self._forms, 1)

    def release(self) -> None:
        forms, self._forms = self._forms, ()
        self._scrubber.count(forms, -1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def _forms(secret: str) -> set[str]:
    """As URLs, JSON and tracebacks print it."""
    if len(secret.strip()) < _SHORTEST_SECRET:
        return set()
    if _NEVER_ESCAPED.fullmatch(secret):
        return {secret}
    raw = secret.encode(errors="replace")
    in_json = orjson.dumps(raw.decode()).decode()[1:-1]
    in_url = (quote(raw, safe=""), quote(raw, safe="/:@"), quote_plus(raw))
    forms = {secret, repr(secret)[1:-1], repr(raw)[2:-1], in_json, *in_url}
    if login := _LOGIN.match(secret):
        forms |= _forms(login[1]) | _forms(unquote(login[1]))
    return forms


def _head(form: str) -> str:
    """The beginning that gives it away, since an error may have been cut short inside it."""
    # Many addresses begin alike.
    return form if "://" in form else form[: max(len(form) // 2, _SHORTEST_HEAD)]


def _find(form: str, text: str) -> Iterator[Span]:
    head = _head(form)
    if head not in text:
        return
    ours = {
        start + offset
        for phrase in (HIDDEN, *phrases.around(form))
        for start in _places(phrase, text)
        for offset in _places(form, phrase)
    }
    by_chance = len(form) < _ANCHOR and (len(form) < 4 or form.isalpha() or form.isdigit())
    for start in _places(head, text):
        end = start + len(commonprefix([form, text[start : start + len(form)]]))  # noqa: RUF071
        if start not in ours and not (by_chance and _inside_a_word(text, start, end)):
            yield start, end


def _places(part: str, text: str) -> Iterator[int]:
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        yield at


def _inside_a_word(text: str, start: int, end: int) -> bool:
    before, after = text[max(start - 4, 0) : start], text[end : end + 1]
    joined_before = _is_alike(before[-1:], text[start]) and not _ESCAPE.search(before)
    return joined_before or _is_alike(after, text[end - 1])


def _is_alike(neighbour: str, edge: str) -> bool:
    """Both letters, or both digits. Scripts that have no spaces do not count."""
    pair = neighbour + edge
    return len(pair) == 2 and pair.isascii() and (pair.isalpha() or pair.isdigit())
