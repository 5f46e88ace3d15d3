from functools import partial
from operator import itemgetter

import pytest

from hermit.sdk import pages

LIST = {
    "start": {"items": [1, 2], "next": "b"},
    "b": {"items": [], "next": "c"},
    "c": {"items": [3], "next": ""},
}


def listing(most, log):
    async def read(after):
        log.append(after)
        return LIST[after]

    first = partial(read, after="start")
    return pages(first, "after", itemgetter("next"), most, lambda: log.append("cut short"))


@pytest.mark.parametrize(
    ("most", "items", "last"), [(2, [1, 2], "cut short"), (3, [1, 2, 3], "c"), (9, [1, 2, 3], "c")]
)
async def test_it_reads_past_an_empty_page_and_says_if_more_were_left(most, items, last):
    log = []
    assert [item async for page in listing(most, log) for item in page["items"]] == items
    assert log == ["start", "b", last]


async def test_a_caller_that_has_enough_causes_no_request_and_no_warning():
    log = []
    async for _ in listing(1, log):
        break
    assert log == ["start"]
