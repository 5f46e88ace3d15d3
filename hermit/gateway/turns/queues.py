"""Each agent's conversations with work, and whether this process has room for one more."""

from collections import OrderedDict
from dataclasses import dataclass, field

from hermit import descriptors

CLAIMS_PER_COMMIT = 64
"""For each agent. It keeps a flood from crowding out acknowledgements and other agents."""
RUNNING_PER_AGENT = 10_000
"""In one process. Past it, turns wait in the database, which bounds memory."""
DESCRIPTORS_PER_CALL = 4
"""A socket to the agent and one to the platform, and as many again left for all else."""
ASSURED_CALLS = 8
"""What an agent may have, however many the others have."""


@dataclass(slots=True)
class AgentQueue:
    waiting: OrderedDict[int, None] = field(default_factory=OrderedDict)
    claiming: int = 0
    running: int = 0
    asking: set[str] = field(default_factory=set)
    """The holders of the turns that are calling the agent."""


class Queues(dict[str, AgentQueue]):
    def __init__(self) -> None:
        self._calls = self._agents_called = 0

    def __missing__(self, agent_id: str) -> AgentQueue:
        return self.setdefault(agent_id, AgentQueue())

    def has_room(self, queue: AgentQueue) -> bool:
        if queue.claiming >= CLAIMS_PER_COMMIT:
            return False
        if queue.claiming + queue.running >= RUNNING_PER_AGENT:
            return False
        own = queue.claiming + len(queue.asking)
        if own < ASSURED_CALLS:
            return True
        most = descriptors.limit() // DESCRIPTORS_PER_CALL
        return self._calls + queue.claiming < most and own * self._agents_called < most

    def call_began(self, queue: AgentQueue, holder: str) -> None:
        self._calls += 1
        self._agents_called += not queue.asking
        queue.asking.add(holder)

    def call_ended(self, queue: AgentQueue, holder: str) -> None:
        if holder in queue.asking:
            queue.asking.remove(holder)
            self._calls -= 1
            self._agents_called -= not queue.asking
