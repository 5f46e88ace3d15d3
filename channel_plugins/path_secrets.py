"""Finds the secrets in a URL's path, which are all the credentials that most webhooks have.

Nothing declares them, so they are told from names by their look and their place.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

_SHORTEST_KEY = 16
_FEWEST_STRAY_CHARACTERS = 6

_SEGMENT = re.compile(r"/(?:[a-z]{3,}[-_])*(?P<value>[^/]*)")
"""The value leaves out the words that lead it, as in `agent-3f9c…`."""
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_RUN = re.compile(r"[A-Za-z0-9]{6,}")
_WORD = re.compile(r"[A-Z][a-z]+|[a-z]{3,}")
_VOWEL = re.compile(r"[aeiouy]", re.IGNORECASE)
_HOOK_ID = re.compile(r"(?=.*\d).{5,}|[A-Za-z]{20,}")
_HOOK = re.compile(r"\b(web)?hooks?\b", re.IGNORECASE)


class PathSecret(NamedTuple):
    span: tuple[int, int]
    telltale: str
    """The text to scrub. One that may also be a name comes with what stands before it."""


def found(url: str) -> Iterator[PathSecret]:
    address = re.split(r"[?#]", url, maxsplit=1)[0]
    hook = _HOOK.search(address)
    # The first is the host.
    segments = list(_SEGMENT.finditer(address, address.index("://") + 2))
    for before, segment in pairwise(segments):
        value = segment["value"]
        if _is_key(value):
            yield PathSecret(segment.span("value"), value)
        elif hook and hook.end() <= segment.start() and _HOOK_ID.fullmatch(value):
            lead = "" if before is segments[0] else before["value"]
            yield PathSecret(segment.span("value"), lead + segment[0])


def _is_key(text: str) -> bool:
    """Names, such as `Llama-3.1-8B-Instruct` or `SupportAgentV2`, are words and short pieces."""
    if len(text) < _SHORTEST_KEY:
        return False
    runs = "-".join(run for run in _RUN.findall(text) if not run.isdigit())
    words = [word for word in _WORD.findall(runs) if len(_VOWEL.findall(word)) * 4 >= len(word)]
    stray = len(runs.replace("-", "")) - sum(map(len, words))
    return stray >= _FEWEST_STRAY_CHARACTERS or bool(_UUID.search(text))
