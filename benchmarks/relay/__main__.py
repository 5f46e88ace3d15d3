"""Hermit against the Chat SDK: medians of alternating runs, and their ratios to the targets."""

import argparse
import asyncio
import statistics
import sys
from pathlib import Path

from benchmarks.relay.chart import draw
from benchmarks.relay.comparison import GOALS, OURS, PEER, Row
from benchmarks.relay.measure import measure
from benchmarks.relay.process import allow_many_connections

SCENARIOS = ("latency", "throughput")


def run(target: str) -> dict[str, dict[str, float]]:
    report = asyncio.run(measure(target, SCENARIOS))
    results = report["results"]
    if report["errors"] or any(
        m.get("unanswered") or m.get("duplicated") for m in results.values()
    ):
        raise SystemExit(f"{target} did not answer every message once: {report}")
    figures = (f"{goal.key} {goal.of(results):g}" for goal in GOALS)
    print(f"  {', '.join(figures)}, load {results[SCENARIOS[-1]]['load']}", file=sys.stderr)
    return results


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.relay", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="write the result to this SVG file")
    args = parser.parse_args()
    allow_many_connections()

    runs = {OURS: [], PEER: []}
    for number in range(1, args.rounds + 1):
        print(f"Round {number} of {args.rounds}", file=sys.stderr)
        for target, results in runs.items():
            results.append(run(target))
    rows = [
        Row(goal, *(statistics.median(map(goal.of, results)) for results in runs.values()))
        for goal in GOALS
    ]
    print(f"\n{'':32}{OURS:>10}{PEER:>10}{'ratio':>8}{'target':>9}")
    for row in rows:
        target = f"{'≥' if row.goal.more_is_better else '≤'} {row.goal.ratio:.2f}"
        figures = f"{row.ours:10.2f}{row.peer:10.2f}{row.ratio:8.2f}{target:>9}"
        print(f"{row.goal.title:32}{figures}  {'holds' if row.holds else 'MISSED'}")
    if args.chart:
        args.chart.write_text(draw(rows))
    return 0 if all(row.holds for row in rows) else 1


sys.exit(main())
