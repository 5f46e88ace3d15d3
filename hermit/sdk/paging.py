"""Lists that a platform gives a page at a time."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

Page = TypeVar("Page")


async def pages(
    read: Callable[..., Awaitable[Page]],
    keyword: str,
    cursor_in: Callable[[Page], object],
    most: int,
    cut_short: Callable[[], None] = lambda: None,
) -> AsyncIterator[Page]:
    """Passes each page's cursor to `read` as `keyword`. Calls `cut_short` if `most` is too few."""
    after: dict[str, object] = {}
    for _ in range(most):
        yield (page := await read(**after))
        if not (cursor := cursor_in(page)):
            return
        after = {keyword: cursor}
    cut_short()
