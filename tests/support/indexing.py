"""Search entries, which are derived in the background."""

import pytest
from django.db.models import F

from agents.models import Turn
from hermit.records import indexer
from hermit.sdk.testing import until


@pytest.fixture
def prompt_indexing(monkeypatch):
    """Ask for it before `hermit`."""
    monkeypatch.setattr(indexer, "TICK_SECONDS", 0.05)


async def all_indexed():
    """Each turn has an entry, made since it came to its present status."""
    current = Turn.objects.filter(entry__status=F("status"))
    await until(lambda: current.count() == Turn.objects.count())
