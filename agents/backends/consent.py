"""Reads a typed yes or no. A message with anything more to say is neither."""

import re
import unicodedata

_LONGEST = 60
_YES = (
    "y|yes|yeah|yep|yup|ok|okay|sure|approve|approved|i approve|confirm|confirmed|accept|allow|"
    "proceed|go ahead|do it|please do|of course|👍|✅|"
    "ja|oui|sí|si|sì|sim|да|так|evet|是|是的|好|好的|可以|同意|确认|確認|はい|네|예"
)
_NO = (
    "n|no|nope|nah|deny|denied|reject|rejected|decline|cancel|stop|abort|not now|no way|"
    "dont|do not|dont do it|do not do it|👎|❌|"
    "nein|nee|non|não|нет|ні|hayır|不|否|不要|不行|不用|不同意|取消|拒绝|いいえ|아니요"
)
_POLITE = "please|thanks|thank you|thx|danke|bitte|merci|gracias|por favor|спасибо|谢谢"
# Question marks, quotation marks and strike-through stay, so that "ok?" and "> yes" are no answer.
_IGNORED = re.compile(r"[\s.,!¡。、*_\ufe0f\U0001f3fb-\U0001f3ff]+")
_APOSTROPHE = re.compile(r"(?<=n)['’](?=t)")


def _phrase(words: str) -> re.Pattern[str]:
    return re.compile(f"(?:(?:{_POLITE}) )*(?:{words})(?: (?:{words}|{_POLITE}))*")


_VERDICTS = {True: _phrase(_YES), False: _phrase(_NO)}


def verdict(text: str) -> bool | None:
    if len(text := text.strip()) > _LONGEST:
        return None
    text = _APOSTROPHE.sub("", unicodedata.normalize("NFKC", text).casefold())
    words = _IGNORED.sub(" ", text).strip()
    return next((said for said, phrase in _VERDICTS.items() if phrase.fullmatch(words)), None)
