"""The catalogue of Hermit's own words."""

from typing import Any

from agents.wording import languages
from agents.wording.catalogue import NOTICES
from hermit.api.common import Output, Request, new_router

router = new_router("Agents")


class DefaultNoticeOut(Output):
    key: str
    when: str
    defaults: dict[str, str]
    """By language. All but English are model-translated."""
    placeholders: list[str]
    required: list[str]
    max_length: int
    markdown: bool
    """If not, it is one line of plain text."""


@router.get("/notices", response=list[DefaultNoticeOut])
def list_default_notices(request: Request) -> Any:
    """What Hermit itself says in chats. An agent's `notices` replace these."""
    return [
        DefaultNoticeOut(
            key=key,
            when=notice.when,
            defaults={language: languages.default(key, language) for language in languages.SHIPPED},
            placeholders=notice.placeholders,
            required=list(notice.required),
            max_length=notice.longest,
            markdown=not notice.plain,
        )
        for key, notice in NOTICES.items()
    ]
