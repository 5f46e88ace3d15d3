"""Which stars, underscores and tildes are styles, where CommonMark's rules misread a chat."""

import re
from unicodedata import east_asian_width

_SPECIAL_NAMES = frozenset(name.strip("_") for kind in (type, int, dict) for name in dir(kind))
_MORE_NAMES = re.compile(
    r"a?(?:enter|exit|iter|next)|all|annotations|author|await|builtins|dirname|file(?:name)?|func"
    r"|future|import|line|main|mocks|package|path|proto|pycache|slots|tests|typename|version"
)
_NAME = re.compile(r"__([A-Za-z][A-Za-z_]{0,40})__(?P<used>\.[a-z_]|\()?")
_NO_STYLE = re.compile(
    r"""
    (?<=[A-Za-z0-9)\]]) (?: \*(?=[A-Za-z0-9(]) | \*\*(?=[0-9]) )    # 2*3*4, x**2
    | (?: (?<=[0-9)]) | (?<=\b[A-Za-z]) ) (?<!\*\*.)(?<!\*\*..) \*\*(?=[a-z]\b)  # 2**n
    | (?<=\^) _(?=\^) | (?<=-) _(?=-) | (?<=\() \*(?=\^)            # ^_^
    | (?<![^\W_]) \*(?=\.[A-Za-z0-9*{])                             # *.py
    | (?<=/) \*\*?(?=/) | \*\*(?=/\*[^*]) | (?<!\S) \*(?=/[\s\d])   # a/**/b, **/*.py, */5
    | (?<=\() \*(?=\)) | (?<=") \*(?=") | (?<=') \*(?=')            # COUNT(*)
    | (?<=\S) \*{4,}+(?=\S) | \*{4,}+(?![^\W\d])(?<![^\W\d]\*{4})   # 138****1234
    | (?<=[.\])]) \*(?=\\\S|\$(?![\w\\]))                            # ^.*$
    | (?<=[}\])>]) _(?=[$\[{(<])                                    # ${A}_${B}
    | \*{64,} | _{4,} | ~{64,}                                      # lines and blanks
    """,
    re.VERBOSE,
)
_NO_OPENING = re.compile(
    r"""
    \*++[)\]},;]
    | (?<=\w/) _                                                    # src/_old_/a
    | (?<=[/.\])]) \*[?+/\[]                                        # [a-z]*[0-9]
    | (?: (?<=[0-9)]) | (?<=\b[A-Za-z]) ) \*\*[A-Za-z(]             # x**(n+1)
    """,
    re.VERBOSE | re.ASCII,
)


def no_style_until(text: str, start: int, end: int) -> int:
    """Where the signs end that begin here and stand for themselves. If there are none, `start`."""
    if text[start] == "_" and (name := _NAME.match(text, start, end)):
        word = name[1].lower()
        known = word in _SPECIAL_NAMES or "_" in word or _MORE_NAMES.fullmatch(word)
        if known or name["used"] or text.endswith((".", "/"), 0, start):
            return name.end(1) + 2
    match = _NO_STYLE.match(text, start, end)
    return match.end() if match else start


def roles(text: str, start: int, end: int, opens: bool, closes: bool) -> tuple[bool, bool]:
    """Whether a run of signs may open a style, and close one, given what CommonMark says."""
    before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
    if text[start] != "_" and not (before.isspace() or after.isspace()):
        # Chinese, Japanese and Korean put no space between punctuation and the next word.
        if is_wide(before) or is_wide(after):
            opens, closes = True, True
        elif end - start == 2 and before in ":.!?%)`" and after.isalnum():
            closes = True
    return opens and not _NO_OPENING.match(text, start), closes


def is_wide(character: str) -> bool:
    return east_asian_width(character) in ("W", "F", "H")
