"""Chooses where a part ends."""

import re
from unicodedata import category

from hermit.sdk.markup.tree import BLOCK_END, BOUND_SPACE, INNER_END, LINE_ENDS

_LONGEST_CHARACTER = 256
_JOINER = "\u200d"
_SENTENCE_ENDS = (". ", "! ", "? ", "… ", "。", "！", "？", "؟ ", "। ")
_PARAGRAPH_END = re.compile(f"[{BLOCK_END}{INNER_END}]|\n\n")
_LINE_END = re.compile(f"[{''.join(LINE_ENDS)}]")
_PLACES = (
    # What to cut after, best first, and how full the part must be for that.
    ((BLOCK_END,), 0.4),
    ((INNER_END, "\n\n"), 0.5),
    (("\n",), 0.5),
    (_SENTENCE_ENDS, 0.5),
    ((" ", "\t", "，", "、"), 0.5),
    ((*LINE_ENDS, " ", *_SENTENCE_ENDS), 0.1),
    ((BOUND_SPACE,), 0.1),
)


def choose_cut(guide: str, start: int, end: int) -> int:
    """The best place to cut after `start`, and no later than `end`."""
    if end >= len(guide):
        return len(guide)
    for signs, fullness in _PLACES:
        earliest = start + int((end - start) * fullness)
        found = [at + len(sign) for sign in signs if (at := guide.rfind(sign, earliest, end)) >= 0]
        if found:
            return max(found)
    for cut in range(end, max(start, end - _LONGEST_CHARACTER), -1):
        if not _inside_character(guide, start, cut):
            return cut
    return end - 1 if end - 1 > start and "\udc00" <= guide[end] <= "\udfff" else end


def line_end(guide: str, start: int) -> int:
    found = _LINE_END.search(guide, start)
    return found.end() if found else len(guide)


def paragraph_end(guide: str, cut: int, room: int) -> int:
    """The end of the paragraph that the cut is in, if it is within `room`. Otherwise the cut."""
    if guide.endswith((BLOCK_END, INNER_END, "\n\n"), 0, cut):
        return cut
    found = _PARAGRAPH_END.search(guide, cut, cut + room + 2)
    return found.end() if found else cut


def _inside_character(text: str, start: int, cut: int) -> bool:
    """Whether the cut would part an accent, an emoji sequence, a syllable or a flag."""
    after = text[cut]
    if _is_flag_letter(after):
        first = cut
        while first > start and _is_flag_letter(text[first - 1]):
            first -= 1
        return (cut - first) % 2 == 1
    return (
        _JOINER in (after, text[cut - 1])
        or category(after).startswith("M")
        or "\udc00" <= after <= "\udfff"
        or "\u1160" <= after <= "\u11ff"  # Hangul vowels and final consonants
        or "\U0001f3fb" <= after <= "\U0001f3ff"  # skin tones
        or "\U000e0020" <= after <= "\U000e007f"  # tags in regional flags
    )


def _is_flag_letter(character: str) -> bool:
    return "\U0001f1e6" <= character <= "\U0001f1ff"
