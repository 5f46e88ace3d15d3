"""A platform's rate limits, for the fakes to enforce."""

import math
import time
from collections import deque
from dataclasses import dataclass


@dataclass(frozen=True)
class Window:
    """So many calls in any stretch of so many seconds."""

    calls: int
    seconds: float

    def wait(self, times, now):
        return times[-self.calls] + self.seconds - now if len(times) >= self.calls else 0

    def count(self, times, now):
        times.append(now)
        if len(times) > self.calls:
            times.popleft()


@dataclass(frozen=True)
class Bucket:
    """A burst of calls, and then one in so many seconds. It keeps only when it is full again."""

    calls: int
    seconds: float

    def wait(self, times, now):
        return times[0] - (self.calls - 1) * self.seconds - now if times else 0

    def count(self, times, now):
        times.append(max(times.pop() if times else now, now) + self.seconds)


class Limits:
    """Its clock runs fast, so that only a test that sets `speed` to 1 meets the real waits."""

    def __init__(self):
        self.speed = 10_000
        self.enforced = True
        self.refusals = 0
        self._times = {}

    def spend(self, *limits):
        """Each is `(limit, whose)`. Counts a call, or gives the seconds to wait and the limit."""
        now = time.monotonic() * self.speed
        counted = [(key[0], self._times.setdefault(key, deque())) for key in limits]
        for limit, times in counted if self.enforced else ():
            if (wait := limit.wait(times, now)) > 0:
                self.refusals += 1
                whole_seconds = math.ceil(wait)
                return whole_seconds if self.speed == 1 else whole_seconds / self.speed, limit
        for limit, times in counted:
            limit.count(times, now)
        return 0, None
