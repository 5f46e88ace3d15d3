"""Bytes that many share, and a queue for those whose share does not fit yet."""

import asyncio
from bisect import insort
from collections import deque
from dataclasses import dataclass, field


@dataclass(eq=False, slots=True)
class Share:
    size: int
    granted: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(slots=True)
class _Lane:
    used: int = 0
    waiting: deque[Share] = field(default_factory=deque)


class Budget:
    """Large shares leave a reserve for small ones, so neither kind keeps the other waiting.

    Large ones wait in order, and small ones by size. Whoever waits for a share must hold none.
    """

    def __init__(self, total: int, reserve: int, largest_small: int) -> None:
        self._total, self._reserve, self._largest_small = total, reserve, largest_small
        self._small, self._large = _Lane(), _Lane()

    def ask(self, size: int) -> Share:
        """It must be given back, granted or not. One that could never fit gets all that it can."""
        share = Share(min(size, self._total - self._reserve))
        if self._lane(share) is self._small:
            insort(self._small.waiting, share, key=lambda each: each.size)
        else:
            self._large.waiting.append(share)
        self._grant()
        return share

    def give_back(self, share: Share) -> None:
        lane = self._lane(share)
        if share.granted.is_set():
            lane.used -= share.size
        else:
            lane.waiting.remove(share)
        self._grant()

    def _lane(self, share: Share) -> _Lane:
        return self._small if share.size <= self._largest_small else self._large

    def _grant(self) -> None:
        small, large = self._small, self._large
        _admit(large, self._total - max(small.used, self._reserve))
        _admit(small, self._reserve if large.waiting else self._total - large.used)


def _admit(lane: _Lane, most: int) -> None:
    while lane.waiting and lane.used + lane.waiting[0].size <= most:
        share = lane.waiting.popleft()
        lane.used += share.size
        share.granted.set()
