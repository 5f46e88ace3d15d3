"""How often one channel may call its platform."""

import time

from hermit.sdk import ChannelHandle


class Pacer:
    def __init__(self) -> None:
        self._previews_from = self._sends_done_at = 0.0

    def may_preview(self, handle: ChannelHandle) -> bool:
        """Take one from the budget of previews, which saves up for a second at most."""
        now = time.monotonic()
        if self._previews_from > now or self._sends_done_at > now:
            return False
        self._previews_from = max(self._previews_from, now - 1) + 1 / handle.previews_per_second
        self.reserve_send(handle)
        return True

    def pause_previews(self, seconds: float) -> None:
        self._previews_from = max(self._previews_from, time.monotonic() + seconds)

    def reserve_send(self, handle: ChannelHandle) -> float:
        """The seconds until the pace that the plugin declares allows one more call."""
        if not handle.sends_per_second:
            return 0
        now, gap = time.monotonic(), 1 / handle.sends_per_second
        self._sends_done_at = max(self._sends_done_at, now) + gap
        return max(self._sends_done_at - handle.send_burst * gap - now, 0)
