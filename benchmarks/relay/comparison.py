"""What Hermit aims for, as ratios to Vercel's Chat SDK."""

from dataclasses import dataclass

OURS, PEER = "hermit", "chat-sdk"


@dataclass(frozen=True)
class Goal:
    title: str
    scenario: str
    key: str
    ratio: float
    more_is_better: bool = False

    def of(self, results: dict[str, dict[str, float]]) -> float:
        return results[self.scenario][self.key]


GOALS = (
    Goal("Replies a second", "throughput", "replies_per_s", 4, more_is_better=True),
    Goal("CPU a reply, ms", "throughput", "cpu_ms_per_reply", 1 / 4),
    Goal("Memory after load, MB", "throughput", "rss_after_mb", 1 / 3),
    Goal("Idle memory, MB", "startup", "idle_rss_mb", 1),
    Goal("Latency p50, ms", "latency", "p50_ms", 0.7),
    Goal("Latency p99, ms", "latency", "p99_ms", 0.5),
)


@dataclass(frozen=True)
class Row:
    goal: Goal
    ours: float
    peer: float

    @property
    def ratio(self) -> float:
        return self.ours / self.peer

    @property
    def holds(self) -> bool:
        goal = self.goal
        return self.ratio >= goal.ratio if goal.more_is_better else self.ratio <= goal.ratio
