import time

import pytest

from hermit.sdk import NeedsSetup, RetryLater, StorageError, catch_up_from, skipping

DAY = 86400


def test_an_unreadable_event_becomes_a_short_notice():
    notices = []
    with skipping(notices.append, "a frame"):
        raise KeyError("x" * 5000)
    [notice] = notices
    assert notice.startswith("Skipped a frame that could not be read: KeyError")
    assert len(notice) < 250


@pytest.mark.parametrize("kind", [NeedsSetup, RetryLater, StorageError])
def test_a_sound_event_is_not_skipped(kind):
    notices = []
    with pytest.raises(kind), skipping(notices.append):
        raise kind("Not now.")
    assert not notices


def test_a_short_gap_is_read_whole_and_without_a_notice():
    notices, since = [], time.time() - 2 * DAY
    assert catch_up_from(notices.append, since, 3) == since and not notices


@pytest.mark.parametrize(("days", "span"), [(1, "over a day"), (3, "over 3 days")])
def test_a_long_gap_is_cut_and_shown(days, span):
    notices, before = [], time.time()
    start = catch_up_from(notices.append, before - 4 * DAY, days)
    assert before - days * DAY <= start <= time.time() - days * DAY
    [notice] = notices
    assert span in notice
