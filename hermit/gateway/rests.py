"""Rests between large files, since a backend that reads one whole holds the loop to encode it.

Back to back, they would leave another chat one pass of the loop each, and a reply takes dozens.
"""

import asyncio
import time

SMALL_BYTES = 1 << 20
SECONDS_A_BYTE = 0.005 / (1 << 20)

_ends_at = 0.0


async def before_handing_over(size: int) -> None:
    """Waits out the last file's rest. This one's begins when the caller next lets the loop run."""

    def begin() -> None:
        global _ends_at
        _ends_at = time.monotonic() + size * SECONDS_A_BYTE

    if size > SMALL_BYTES:
        while (left := _ends_at - time.monotonic()) > 0:
            await asyncio.sleep(left)
        begin()
        asyncio.get_running_loop().call_soon(begin)
