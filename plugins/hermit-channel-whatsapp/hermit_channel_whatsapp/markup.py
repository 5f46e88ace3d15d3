"""WhatsApp's marks work only at the edges of words, and it has no escapes."""

import re
from collections.abc import Iterator
from itertools import groupby
from unicodedata import category, east_asian_width

from hermit.sdk.markup import DelimitedMarkup, Style, TextFormat

# No answer holds control characters. They stand in for marks, and for signs that are text, until a
# whole line shows what each is beside.
_OPEN, _CLOSE = "\x01", "\x02"
_MARKS = {"bold": "*", "italic": "_", "strike": "~", "code": "`", "monospace": "```"}
_MARK = re.compile("([\x01\x02][bicsm])")
_BY_LETTER = {name[0]: mark for name, mark in _MARKS.items()}
_SIGNS, _STAND_INS = "*_~`", "\x03\x04\x05\x06"
_HIDDEN, _SHOWN = str.maketrans(_SIGNS, _STAND_INS), str.maketrans(_STAND_INS, _SIGNS)
_SPECIAL = re.compile("[\x01-\x06]")
_STAND_IN = re.compile(f"[{_STAND_INS}]")
_WORD = re.compile(r"[^\s\u3000-\u303f\u4e00-\u9fff\uff00-\uffef]+")
_OPENS = {sign: re.compile(rf"(?<![A-Za-z0-9])[{sign}](?=\S)") for sign in _SIGNS}
_CLOSES = {sign: re.compile(rf"(?<=\S)[{sign}](?![A-Za-z0-9])") for sign in _SIGNS}
_AT_EDGE = {sign: re.compile(f"{_OPENS[sign].pattern}|{_CLOSES[sign].pattern}") for sign in _SIGNS}


class WhatsAppMarkup(DelimitedMarkup):
    def escape(self, text: str, *, code: bool) -> str:
        return text if code else text.translate(_HIDDEN)

    def style(self, style: Style, body: str) -> str:
        """It pauses for words that hold its own mark, which would end it early."""
        own = _AT_EDGE[_MARKS[style]]
        if not own.search(body.translate(_SHOWN)):
            return _marked(style, body)
        runs = groupby(_units(body), lambda unit: bool(own.search(unit.translate(_SHOWN))))
        texts = [(is_bare, " ".join(units)) for is_bare, units in runs]
        return " ".join(text if is_bare else _marked(style, text) for is_bare, text in texts)

    def code(self, code: str) -> str:
        core = code.strip().replace("``", "`\u200b`")
        if "`" not in core:
            return code.replace(core, _marked("code", core))
        return _marked("monospace", f"\u200b{core}\u200b")

    def lines(self, body: str) -> str:
        return "\n".join(map(self._line, body.split("\n"))) if _SPECIAL.search(body) else body

    def _line(self, line: str) -> str:
        parts = _MARK.split(self._with_signs_in_code(line))
        opened = []
        for index in range(1, len(parts), 2):
            if parts[index][0] == _OPEN:
                opened.append(index)
            else:
                _fit(parts, opened.pop(), index)
        return "".join(parts)

    def _with_signs_in_code(self, line: str) -> str:
        """A word whose signs WhatsApp could take for marks becomes code."""
        if not _STAND_IN.search(line):
            return line
        seen = _MARK.sub(lambda mark: _as_seen(*mark[0]), line).translate(_SHOWN)
        paired = [
            _AT_EDGE[sign]
            for sign in _SIGNS
            if (first := _OPENS[sign].search(seen)) and _CLOSES[sign].search(seen, first.end())
        ]
        if paired:  # The code that this makes would pair with any backtick.
            paired.append(_AT_EDGE["`"])

        def kept(match: re.Match[str]) -> str:
            word = match[0].translate(_SHOWN)
            before = match.string[match.start() - 1 : match.start()] or "("
            beside = before + word + (match.string[match.end() : match.end() + 1] or ")")
            is_live = word != match[0] and any(sign.search(beside) for sign in paired)
            return self.code(word) if is_live else word

        parts = _MARK.split(line)
        parts[::2] = [_WORD.sub(kept, text) for text in parts[::2]]
        return "".join(parts)


TEXT = TextFormat(limit=4096, unit="utf16", markup=WhatsAppMarkup())


def _marked(name: str, body: str) -> str:
    return f"{_OPEN}{name[0]}{body}{_CLOSE}{name[0]}"


def _units(body: str) -> Iterator[str]:
    """Its words, with those in one style or one piece of code taken together."""
    words, depth = [], 0
    for word in body.split():
        words.append(word)
        depth += word.count(_OPEN) - word.count(_CLOSE)
        if not depth:
            yield " ".join(words)
            words = []


def _as_seen(side: str, letter: str) -> str:
    """A mark, with the edge of a word that it will be given."""
    return f"({_BY_LETTER[letter]}" if side == _OPEN else f"{_BY_LETTER[letter]})"


def _fit(parts: list[str], opening: int, closing: int) -> None:
    """Beside a letter, a style gives up its punctuation. Failing that it gets a space, or is lost.

    `parts` are texts and marks in turn.
    """
    mark, spaces = _BY_LETTER[parts[opening][1]], []
    for at, step in ((opening, -1), (closing, 1)):
        outside = at + step
        while not parts[outside] and 0 < outside < len(parts) - 1:
            outside += 2 * step
        neighbour, inner = parts[outside][::step][:1], parts[at - step][::-step]
        if not neighbour.isalnum():
            continue
        count = next((n for n, c in enumerate(inner) if not _is_loose(c)), len(inner))
        if count and "`" not in mark and (count < len(inner) or closing - opening > 2):
            parts[at - step] = inner[count:][::-step]
            moved = inner[:count][::-step]
            parts[at + step] = moved + parts[at + step] if step > 0 else parts[at + step] + moved
        elif mark == "~" or any(east_asian_width(c) == "W" for c in neighbour + inner[:1]):
            spaces.append((outside, step))
        else:
            parts[opening] = parts[closing] = ""
            return
    for outside, step in spaces:
        parts[outside] = f" {parts[outside]}" if step > 0 else f"{parts[outside]} "
    parts[opening] = parts[closing] = mark


def _is_loose(character: str) -> bool:
    return category(character)[0] in "PZ"
