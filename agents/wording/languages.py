"""The languages that Hermit ships, and their translations."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from agents.wording.catalogue import NOTICES

if TYPE_CHECKING:
    from gettext import GNUTranslations

ENGLISH = "en"
SHIPPED = {
    ENGLISH: "English",
    "ar": "Arabic",
    "zh": "Chinese",
    "fr": "French",
    "de": "German",
    "ja": "Japanese",
    "pt": "Portuguese",
    "ru": "Russian",
    "es": "Spanish",
}
DOMAIN = "hermit"
FOLDER = Path(__file__).parent / "locale"


def code_of(tag: str) -> str:
    """Without region or script: platforms write `pt-br`, `zh-hans`, `zh_CN` and `en-GB`."""
    return tag.strip().lower().replace("_", "-").partition("-")[0]


def default(key: str, language: str) -> str:
    """Hermit's own text, in a shipped language."""
    english = NOTICES[key].english
    return english if language == ENGLISH else _translation(language).pgettext(key, english)


@cache
def _translation(language: str) -> "GNUTranslations":
    """Apart from Django's active language, which would also translate the panel and errors."""
    from django.utils.translation.trans_real import DjangoTranslation

    return DjangoTranslation(language, DOMAIN, [str(FOLDER)])
