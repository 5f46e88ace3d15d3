"""Tells the backslashes of paths and regular expressions from those that escape."""

import re
from collections.abc import Iterator

_WORD = re.compile(r"[^\s`\u3000-\u303f\uff00-\uff65]+")
_PATH = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]:\\(?!\\)|^[^\w\\]*\\\\[\w.-]{3}")
_NO_ESCAPE = re.compile(r"\\[^\W_]|¯\\_|[%~]\\|^[^\w\\]*\.\\|^\W?\^|\[\^?\w-\w")
"""A letter after a backslash, a shrug, the start of a path, or a sign of a regular expression."""
_NEEDLESS = re.compile(r'\\(?:\.[\w\\(\[{+?$]|["?^/])')
_ESCAPES_ALL = re.compile(r"[a-z]\\[.,:!](?!\S)")
"""Some programs escape all punctuation, which shows where a sentence ends."""
_SIGN = re.compile(
    r"[\\`*\[<~|&$]|(?<![^\W_])_|_(?![^\W_])|^(?P<before> *\d*)(?:>|[#+=.)-](?![^\W_]))",
    re.MULTILINE,
)


def verbatim_words(text: str) -> Iterator[tuple[int, int]]:
    """Where the words are in which some backslash is no escape, so that none of them is."""
    escapes_all, in_path = _ESCAPES_ALL.search(text), False
    for match in _WORD.finditer(text):
        word = match[0]
        # A folder's name may hold spaces, as in "Program Files (x86)".
        in_path = in_path and (word[0].isupper() or word[0] == "(") and word[1:2] != ":"
        if "\\" not in word:
            continue
        in_path = in_path or bool(_PATH.search(word))
        single = word.replace("\\\\", "/")
        if in_path or _NO_ESCAPE.search(single) or (not escapes_all and _NEEDLESS.search(single)):
            yield match.span()


def as_text(text: str) -> str:
    """Markdown that shows every character of `text`."""
    escaped = _SIGN.sub(lambda sign: f"{sign['before'] or ''}\\{sign[0][-1]}", text)
    if "\\" in escaped and any(verbatim_words(escaped)):
        return _SIGN.sub(lambda sign: f"{sign['before'] or ''}&#{ord(sign[0][-1])};", text)
    return escaped
