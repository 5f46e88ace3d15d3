"""What both fakes use: the record of a request, and the markers that tie a reply to its message."""

import re
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

# Letters and digits only, so markers survive Markdown and HTML escaping.
MARKER = re.compile(r"mark(\d+)x")
END_MARKER = re.compile(r"done(\d+)x")


@dataclass(slots=True)
class Call:
    """One request from the target. Times here are `time.monotonic()`."""

    at: float
    token: str
    method: str
    params: Json
    status: int = 0  # stays 0 until answered
