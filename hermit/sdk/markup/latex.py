"""Writes a formula in Unicode, if that says exactly the same.

pylatexenc names the symbols. Its converter is not used, since it drops what it does not know, and
the brackets that a fraction needs on one line.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

from hermit.sdk.markup.effort import pause

MAX_DEPTH = 8

_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\s+|.", re.DOTALL)
_RAISED = dict(
    zip(
        "0123456789+-−=()abcdefghijklmnoprstuvwxyzT∘′*",
        "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵀ°′*",
        strict=True,
    )
)
_LOWERED = dict(
    zip("0123456789+-−=()aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True)
)
_SCRIPTS = re.escape("".join([*_RAISED.values(), *_LOWERED.values()]))
_ATOM = re.compile(rf"(?:√?[0-9.]+|[√d∂Δ]?[^\W\d]|\([^()]*\))[{_SCRIPTS}!]*")
_PRODUCT = re.compile(rf"-?[\w.√∂!{_SCRIPTS}]+")
_VULGAR = {unicodedata.normalize("NFKC", sign).replace("⁄", "/"): sign for sign in "½⅓⅔¼¾⅕⅙⅛"}
_APART = "=+-−±∓<>≤≥≈≠≡→⇒⟹×·⋅,;"
"""What binds no tighter than a division, so that one beside it needs no brackets."""

_FUNCTION = re.compile(
    r"(?:arc)?(?:sin|cos|tan)h?|cot|csc|sec|exp|ln|lg|log|lim|min|max|inf|sup|arg|deg|det|gcd|mod"
)
_SIZE = re.compile(r"left|right|[bB]igg?[lr]?|displaystyle|limits")
_WORDS = frozenset({"text", "textrm", "textbf", "textit", "mbox"})
_PLAIN = frozenset({"mathrm", "mathit", "operatorname", "boxed"})
_FRACTIONS = frozenset({"frac", "dfrac", "tfrac"})
_ALPHABETS = {"mathbb": "DOUBLE-STRUCK", "mathcal": "SCRIPT", "mathbf": "BOLD"}
_ACCENTS = {"hat": "\u0302", "bar": "\u0304", "tilde": "\u0303", "dot": "\u0307", "vec": "\u20d7"}
_ROOTS = {"": "√", "3": "∛", "4": "∜"}
_SIGNS = {
    **{sign: sign for sign in "{}%$&#_"},
    **dict.fromkeys((",", ";", ":", " ", "\n", "quad", "qquad"), " "),
    "!": "",
    "|": "‖",
    "bmod": " mod ",
    "bot": "⊥",
    "checkmark": "✓",
    "degree": "°",
    "eth": "ð",
    "gets": "←",
    "gt": ">",
    "iff": "⟺",
    "implies": "⟹",
    "land": "∧",
    "lor": "∨",
    "lt": "<",
    "ne": "≠",
    "neg": "¬",
    "prime": "′",
    "triangle": "△",
}


class _Inexact(Exception):
    pass


@dataclass(frozen=True, slots=True)
class _Piece:
    text: str
    enclosed: str = ""
    """How it is written where a neighbour would otherwise seem part of it."""
    is_fraction: bool = False


@cache
def _symbols() -> dict[str, str]:
    from pylatexenc.latex2text import get_default_latex_context_db

    return {
        macro.macroname: sign
        for macro in get_default_latex_context_db().iter_macro_specs()
        if isinstance(sign := macro.simplify_repl, str)
        and len(sign) == 1 < len(macro.macroname)
        and unicodedata.category(sign)[0] in "LPS"
    } | _SIGNS


def is_command(name: str) -> bool:
    return (
        bool(_FUNCTION.fullmatch(name) or _SIZE.fullmatch(name))
        or name in _FRACTIONS
        or name in _symbols()
    )


def to_unicode(formula: str) -> str | None:
    try:
        return _Reader(formula).sequence("", 0) or None
    except _Inexact:
        return None


class _Reader:
    def __init__(self, formula: str) -> None:
        self.left: list[str] = _TOKEN.findall(formula)[::-1]
        self.pause = pause.get()
        self.said = ""
        """The last words, which unlike a product of letters need no brackets."""

    def take(self) -> str:
        if not self.left:
            raise _Inexact
        self.pause()
        return self.left.pop()

    def peek(self, ahead: int = 1) -> str:
        return self.left[-ahead] if len(self.left) >= ahead else ""

    def sequence(self, closing: str, depth: int) -> str:
        pieces: list[_Piece] = []
        while self.peek() != closing:
            token = self.take()
            last = pieces[-1].text[-1:] if pieces else " "
            piece = self.piece(token, depth)
            if _FUNCTION.fullmatch(token[1:]):
                joins = self.peek()[:1] in ("\\", "{") and self.peek() != "\\left"
                piece = _Piece(" " * last.isalnum() + piece.text + " " * joins)
            elif token[1:].isalpha() and token[1:] in _symbols():
                # The space that ends a symbol's name is kept only around an operator.
                following = _symbols().get(self.peek(2)[1:], self.peek(2))
                is_tight = piece.text.isalpha() or not last.isspace()
                if is_tight and self.peek().isspace() and following.isalnum():
                    self.take()
            pieces.append(piece)
        del self.left[-1:]
        return " ".join(_joined(pieces).split())

    def argument(self, depth: int) -> str:
        token = self.take()
        return self.piece(self.take() if token.isspace() else token, depth + 1).text

    def piece(self, token: str, depth: int) -> _Piece:
        if depth > MAX_DEPTH or token in ("}", "&", "#", "\\"):
            raise _Inexact
        if token == "{":
            return _Piece(self.sequence("}", depth + 1))
        if token in ("^", "_"):
            signs, text = _RAISED if token == "^" else _LOWERED, self.argument(depth)
            if not text or not signs.keys() >= set(text := text.replace(" ", "")):
                raise _Inexact
            return _Piece("".join(signs[sign] for sign in text))
        if token[0] == "\\":
            return self.command(token[1:], depth)
        return _Piece(" " if token == "~" else token)

    def command(self, name: str, depth: int) -> _Piece:
        if name in _FRACTIONS:
            above, below = self.argument(depth), self.argument(depth)
            above = above if _PRODUCT.fullmatch(above) else _atom(above)
            text = f"{above}/{below if below.isalpha() and below == self.said else _atom(below)}"
            return _Piece(text, _VULGAR.get(text, f"({text})"), is_fraction=True)
        if name == "sqrt":
            index = self.take() and self.sequence("]", depth + 1) if self.peek() == "[" else ""
            if index not in _ROOTS:
                raise _Inexact
            body = self.argument(depth)
            short = body if len(body) == 1 or body.isdecimal() else f"({body})"
            return _Piece(_ROOTS[index] + short, f"{_ROOTS[index]}({body})")
        if name in _WORDS:
            self.said = self.words()
            return _Piece(self.said)
        if name in _PLAIN:
            return _Piece(self.argument(depth))
        if name in _ALPHABETS:
            return _Piece("".join(_letter(sign, _ALPHABETS[name]) for sign in self.argument(depth)))
        if name in _ACCENTS and len(letter := self.argument(depth)) == 1:
            return _Piece(letter + _ACCENTS[name])
        if _SIZE.fullmatch(name):
            if name in ("left", "right") and self.peek() == ".":
                self.take()
            return _Piece("")
        if _FUNCTION.fullmatch(name):
            return _Piece(name)
        if name in _ACCENTS or name not in _symbols():
            raise _Inexact
        return _Piece(_symbols()[name])

    def words(self) -> str:
        if self.take() != "{":
            raise _Inexact
        words = []
        while (token := self.take()) != "}":
            if token == "{" or (token[0] == "\\" and token[1:] not in _SIGNS):
                raise _Inexact
            words.append(_SIGNS[token[1:]] if token[0] == "\\" else token)
        return "".join(words)


def _atom(text: str) -> str:
    return text if _ATOM.fullmatch(text) else f"({text})"


def _letter(sign: str, alphabet: str) -> str:
    """Digits stay digits, so that a result can be copied."""
    if not sign.isalpha():
        return sign
    name = f"{alphabet} {'CAPITAL' if sign.isupper() else 'SMALL'} {sign.upper()}"
    for prefix in ("MATHEMATICAL ", ""):
        try:
            return unicodedata.lookup(prefix + name)
        except KeyError:
            continue
    raise _Inexact


def _joined(pieces: list[_Piece]) -> str:
    texts = [piece.text for piece in pieces]
    shown = [index for index, text in enumerate(texts) if text.strip()]
    for place, index in enumerate(shown):
        piece = pieces[index]
        if not piece.enclosed:
            continue
        before = texts[shown[place - 1]].rstrip()[-1] if place else "("
        after = texts[shown[place + 1]].lstrip()[0] if place + 1 < len(shown) else ")"
        if after not in f"{_APART})]}}." or (piece.is_fraction and before not in f"{_APART}([{{"):
            texts[index] = piece.enclosed
        if piece.is_fraction and before.isdecimal() and len(piece.enclosed) > 1:
            raise _Inexact  # A mixed number would read as a product.
    return "".join(texts)
