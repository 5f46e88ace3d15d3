"""JSON as platforms really send it."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

import orjson

# Every escape is matched, in order, so that the second half of a pair or of `\\` starts none.
_ESCAPE = re.compile(rb"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..)|.)")


def read_json(data: bytes | str) -> Any:
    """Raises `ValueError`. Half an emoji, left where text was cut short, becomes U+FFFD.

    JSON allows those halves, and refusing one would hold up a poll's whole batch for good.
    """
    try:
        return orjson.loads(data)
    except ValueError:
        raw = data.encode() if isinstance(data, str) else data
        if not re.search(rb"\\u[dD]", raw):
            raise
        return orjson.loads(_ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], raw))


def unix_time(stamp: Any, per_second: int = 1) -> float | None:
    """From a number, its digits or ISO 8601. None otherwise, so that it never costs a message."""
    with suppress(TypeError, ValueError, OverflowError):
        return float(stamp) / per_second
    with suppress(TypeError, ValueError, OverflowError):
        return datetime.fromisoformat(stamp).timestamp()
    return None
