"""Keeps control characters out of messages, since a line protocol or a terminal obeys them."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_STAND_INS = {
    **{code: chr(0x2400 + code) for code in range(0x20) if chr(code) not in "\t\n"},
    **dict.fromkeys(range(0x80, 0xA0), "\ufffd"),
    **dict.fromkeys(map(ord, "\r\v\f\x85"), "\n"),
    0x7F: "␡",
}


def without_controls(text: str) -> str:
    """Those that end a line become newlines. The rest, but for tabs, show as symbols such as ␛."""
    return text.replace("\r\n", "\n").translate(_STAND_INS) if _CONTROL.search(text) else text
