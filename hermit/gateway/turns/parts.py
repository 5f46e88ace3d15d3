"""What the scheduler hands to every turn."""

from collections.abc import Callable
from dataclasses import dataclass

from agents.store.claims import TurnRow
from hermit.gateway.bus import Bus
from hermit.gateway.channels.pool import Pool
from hermit.gateway.node import Node
from hermit.gateway.turns.outages import Outages, Wake
from hermit.gateway.turns.reruns import Reruns
from hermit.sdk import Http


@dataclass(frozen=True, slots=True)
class Parts:
    bus: Bus
    node: Node
    pool: Pool
    http: Http
    outages: Outages
    reruns: Reruns
    wake: Wake
    call_ended: Callable[[TurnRow], None]
