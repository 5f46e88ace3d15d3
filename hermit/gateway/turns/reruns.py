"""Turns that were running when a process died. One of them may be the cause, or none."""

import time

from hermit.gateway.claim import Claim, Parked

FREE_STARTS = 2
MAX_STARTS = 4
MAX_STARTS_WITH_TOOL = 3
STEADY_SECONDS = 10.0
"""A third start waits until no process has died for this long, and a fourth twice as long.

So kills from outside use up no turn's starts, however many they are.
"""
ALONE_RECHECK_SECONDS = 1.0


class Reruns:
    def __init__(self) -> None:
        self._disturbed_at = time.monotonic()
        self._processes: set[str] | None = None
        self._alone = ""
        """The holder of the one turn here on its last start, so that it alone gets the blame."""

    def see(self, processes: set[str]) -> None:
        """Given those that are alive now."""
        if self._processes is not None and self._processes - processes:
            self._disturbed_at = time.monotonic()
        self._processes = processes

    def is_spent(self, claim: Claim) -> bool:
        """Raises `Parked` if it may run again, but not yet."""
        turn = claim.turn
        if turn.starts <= FREE_STARTS:
            return False
        if turn.starts > (MAX_STARTS_WITH_TOOL if claim.progress.used_tool else MAX_STARTS):
            return True
        reason = (
            f"It was interrupted {turn.starts - 1} times, so it waits until Hermit runs steadily."
        )
        # Spread out, so that a turn that does crash Hermit takes few others along.
        spread = turn.id * 37 % 100 / 200
        due = self._disturbed_at + STEADY_SECONDS * (turn.starts - FREE_STARTS + spread)
        if (seconds := due - time.monotonic()) > 0:
            raise Parked(reason, seconds)
        if turn.starts == MAX_STARTS or claim.progress.used_tool:
            if self._alone:
                raise Parked(reason, ALONE_RECHECK_SECONDS, traced=False)
            self._alone = turn.holder
        return False

    def call_ended(self, holder: str) -> None:
        if self._alone == holder:
            self._alone = ""
